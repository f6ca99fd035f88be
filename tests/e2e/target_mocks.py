"""Stand-ins for the targets that cannot be installed. Each is the `answer` of a `Receiver`."""

import json
from typing import Any

from harness.receiver import Answer, Call


def reply(status: int, body: object = None, headers: dict[str, str] | None = None) -> Answer:
    return status, headers or {}, b"" if body is None else json.dumps(body).encode()


class Airflow2:
    """The calls of Airflow 2.10's /api/v1 that start a DAG run. The first answer is lost, as if by a proxy."""

    def __init__(self, authorization: str) -> None:
        self.authorization = authorization
        self.runs: dict[str, Any] = {}

    def __call__(self, call: Call) -> Answer:
        if call.headers["Authorization"] != self.authorization:
            return reply(401, {"detail": None, "title": "Unauthorized"})
        match call.method, call.path.split("/")[1:]:
            case "GET", ["api", "v1", "dags", "cube"]:
                return reply(200, {"dag_id": "cube", "is_paused": False})
            case "POST", ["api", "v1", "dags", "cube", "dagRuns"]:
                if "logical_date" in call.json() and call.json()["logical_date"] is None:
                    return reply(400, {"detail": "logical_date may not be null"})
                if call.json()["dag_run_id"] in self.runs:
                    return reply(409, {"detail": "DAGRun already exists"})
                self.runs[call.json()["dag_run_id"]] = call.json() | {"state": "queued"}
                return reply(502)
            case "GET", ["api", "v1", "dags", "cube", "dagRuns", run_id] if run_id in self.runs:
                return reply(200, self.runs[run_id])
        return reply(404, {"detail": "DAG not found"})


class MicroStrategy:
    """One cube behind the Library's REST API. A job advances as its cube is looked at, so no test depends on time.

    `behaviour` is how the first publish goes: `works`, `fails` (the job has an error), `silent` (it ends and updates
    nothing), `hangs`, `expires` (the session does), or, with another job at work, `running` (before ours), `refused`
    (ours is refused) or `overtaken` (ours is accepted, and the error comes later).
    """

    PROJECT = "0123456789ABCDEF0123456789ABCDEF"
    CUBE = "FEDCBA9876543210FEDCBA9876543210"
    PASSWORD = "mstr-hunter2"
    FINISHED = 17510
    BUSY = reply(500, {"code": "ERR001", "iServerCode": -2147072194, "message": "Cube is being published by job 7"})

    def __init__(self, behaviour: str) -> None:
        self.behaviour = behaviour
        self.sessions: dict[str, set[str]] = {}
        self.logins = self.updates = self.own_updates = 0
        self.violations: list[str] = []
        self.job = "other" if behaviour == "running" else ""
        self.looks = 0

    def __call__(self, call: Call) -> Answer:
        path = call.path.removeprefix("/MicroStrategyLibrary/api")
        if (call.method, path) == ("POST", "/auth/login"):
            return self.log_in(call)
        token = call.headers["X-MSTR-AuthToken"]
        if self.sessions.get(token) != set(call.headers.get("Cookie", "").split("; ")):
            if token in self.sessions:
                self.violations.append(f"{path} lacks a cookie")
            return 401 if call.method == "HEAD" else reply(401, {"code": "ERR009", "message": "Session expired"})
        if (call.method, path) == ("POST", "/auth/logout"):
            del self.sessions[token]
            return reply(204)
        if call.headers["X-MSTR-ProjectID"] != self.PROJECT:
            self.violations.append(f"{path} lacks the project")
            return reply(400, {"code": "ERR001", "message": "No project"})
        if (call.method, path) == ("HEAD", f"/cubes/{self.CUBE}"):
            return reply(200, headers={"X-MSTR-CubeStatus": str(self.FINISHED | self.is_processing())})
        if (call.method, path) == ("GET", f"/cubes/?id={self.CUBE}"):
            return reply(200, {"cubesInfos": [{"lastUpdateTime": f"01/04/2027 05:00:{self.updates:02}"}]})
        if (call.method, path) == ("POST", f"/v2/cubes/{self.CUBE}"):
            return self.publish()
        if (call.method, path) == ("GET", "/v2/monitors/jobs/8:AB") and self.job:
            if self.job == "fails":
                return reply(200, {"status": "error", "errorMessage": f"ORA-00942 in session {token}"})
            return self.BUSY if self.job == "other" else reply(200, {"status": "executing"})
        if call.method == "HEAD":
            return 404
        return reply(404, {"errors": [{"code": "ERR004", "message": "Not found"}]})

    def log_in(self, call: Call) -> Answer:
        if call.json() != {"username": "aspire", "password": self.PASSWORD, "loginMode": 1}:
            return reply(401, {"code": "ERR003", "message": "Login failure"})
        self.logins += 1
        token, cookies = f"token-{self.logins}", {f"JSESSIONID=j{self.logins}", f"balancer=node={self.logins}"}
        self.sessions[token] = cookies
        first, second = (f"{cookie}; Path=/" for cookie in cookies)
        return reply(204, None, {"X-MSTR-AuthToken": token, "Set-Cookie": first, "set-cookie": second})

    def publish(self) -> Answer:
        if self.job:
            self.violations.append("published while the cube was processing")
        behaviour, self.behaviour = self.behaviour, "works"
        self.job, self.looks = "other" if behaviour in ("refused", "overtaken") else behaviour, 0
        if behaviour == "expires":
            self.sessions.clear()
            self.looks = 1
        return self.BUSY if behaviour == "refused" else reply(202, {"id": "8:AB", "jobId": 8})

    def is_processing(self) -> bool:
        """Our job's processing bit is not yet set at the first look, as on a real server it may not be."""
        self.looks += 1
        if self.job and self.looks > 3 and self.job != "hangs":
            self.updates += self.job != "silent"
            self.own_updates += self.job in ("works", "running")
            self.job = ""
        return bool(self.job) and (self.looks > 1 or self.job == "other")
