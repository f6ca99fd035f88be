use events::Phase;
use formats::DateOrder;

use crate::*;

const LOGGER: &str = "Logger_History_ID,Execution_UTC_Datetime,Job_Name,Job_Status,Job_Last_Modified_By,Source_File_Type,\
Source_File_Name,Customer_Name,Data_Feed_Type,Server_Name,Stage_Name,Stage_Row_Count,Processing_Start_Datetime,\
Processing_End_Datetime,Processing_Duration,Moved_To_ES,IsProcessed\n";

const PLAIN: &str = "job,status,start,end,rows\n\
A,success,2021-11-03 05:00,2021-11-03 05:20,1200\n\
B,failed,2021-11-13 06:00,2021-11-13 06:05,0\n";

#[test]
fn logger_history_needs_no_options() {
    let row = "7,2021-11-03 05:21:00.000,Load,S,me,csv,f.csv,NA,sales,etl1,Stage1,1200,2021-11-03 05:00:00.000,2021-11-03 05:20:00.000,20,0,0";
    let batch = formats::read(format!("{LOGGER}{row}").as_bytes(), &options()).unwrap();
    let event = &batch.events[0];
    assert_eq!(
        (&*place(event), event.status, metric(event, "rows")),
        ("Load/7/Stage1//", Phase::Completed, Some(1200.0))
    );
    assert_eq!((event.started_at, event.time), (Some(at("2021-11-03T05:00Z")), at("2021-11-03T05:20Z")));
    assert_eq!((label(event, "customer"), label(event, "feed")), (Some("NA"), Some("sales")));
    assert_eq!((event.metrics.len(), batch.warnings.len()), (1, 0));
    assert_eq!(one(format!("{LOGGER}{}", row.replace(",0,0", ",1,1"))), *event);
}

#[test]
fn datastage_runs_are_in_utc_and_only_real_runs_count() {
    let input = "RUNID,PROJECTNAME,JOBNAME,INVOCATIONID,RUNTYPE,RUNSTARTTIMESTAMP,RUNENDTIMESTAMP,RUNMAJORSTATUS,RUNMINORSTATUS,\
        TOTALROWSCONSUMED,TOTALROWSPRODUCED\n\
        1,P,J,-,RUN,2021-07-03-05.00.00.000000,2021-07-03-05.20.00.000000,FIN,FWW,10,9\n\
        2,P,J,-,VAL,2021-07-03-06.00.00.000000,2021-07-03-06.00.01.000000,FIN,FOK,0,0\n\
        3,P,J,-,RUN,2021-07-03-07.00.00.000000,2021-07-03-07.01.00.000000,FIN,FWF,,\n\
        4,P,J,eu,RUN,2021-07-03-08.00.00.000000,,STA,RNF,,\n\
        5,P,J,-,RUN,,,SCH,QUE,,\n";
    let events = read_with(input, &london());
    let said: Vec<_> = events.iter().map(|event| (event.run_id.as_deref().unwrap(), event.status)).collect();
    assert_eq!(said, [("1", Phase::Completed), ("3", Phase::Failed), ("4", Phase::Running)]);
    assert_eq!((events[0].time, metric(&events[0], "rows_read")), (at("2021-07-03T05:20Z"), Some(10.0)));
    assert_eq!((label(&events[0], "invocation"), label(&events[2], "invocation")), (None, Some("eu")));
}

#[test]
fn a_row_keeps_its_run_as_it_ends_and_concurrent_rows_do_not_share_one() {
    let events = read(
        "job,customer,start,end\nA,x,2021-11-03 05:00,NULL\nA,x,2021-11-03 05:00,2021-11-03 05:20\nA,y,2021-11-03 05:00,2021-11-03 05:20",
    );
    assert_eq!((events[0].status, events[1].status), (Phase::Started, Phase::Completed));
    assert!(events[0].run_id == events[1].run_id && events[1].run_id != events[2].run_id);
    let events = read("job,customer,status,end\nA,x y,ok,2021-11-03\nA,x\u{a0}y,ok,2021-11-03\nA,z,ok,2021-11-03");
    assert!(events[0].run_id == events[1].run_id && events[1].run_id != events[2].run_id);
}

#[test]
fn rows_that_are_events_are_left_to_pair_by_time() {
    let events =
        read("Event Name,Event Status,Event DateTime\nA,Started,03/11/2021:05:15\nA,Completed,03/11/2021:05:20");
    assert_eq!((&*place(&events[0]), events[1].time), ("A////", at("2021-11-03T05:20Z")));
}

#[test]
fn any_header_can_be_mapped() {
    let input = "PROC,DONE_AT,SECS,N,REGION,RESULT_CD,NOTE\nA,2021-11-03 05:20,60,5,eu,OK,x";
    assert_says(&refusal(input), &["--column name=HEADER", "\"PROC\", \"DONE_AT\""]);
    let mapped = |columns: &str| {
        let columns = columns.split(' ').map(|column| column.parse().unwrap()).collect();
        formats::read(input.as_bytes(), &Options { columns, ..options() }).map_err(|problems| problems.to_string())
    };
    assert_says(&mapped("name=PROC time=ENDED").unwrap_err(), &["no column \"ENDED\""]);
    assert_says(&mapped("name=PROC time=DONE_AT").unwrap_err(), &["is \"RESULT_CD\" the run's status?"]);
    let batch =
        mapped("name=proc time=DONE_AT duration_s=SECS metrics.files=N labels.region=REGION status=RESULT_CD").unwrap();
    let event = &batch.events[0];
    assert_eq!((event.started_at, metric(event, "files")), (Some(at("2021-11-03T05:19Z")), Some(5.0)));
    assert_eq!(label(event, "region"), Some("eu"));
    assert_says(&batch.warnings[0], &["not used: \"NOTE\""]);
}

#[test]
fn files_as_people_save_them_read_alike() {
    let (header, body) = PLAIN.split_once('\n').unwrap();
    for variant in [
        PLAIN.replace('\n', "\r\n"),
        PLAIN.replace('\n', "\r"),
        PLAIN.replace('\n', ",,\n\n,,,,\n"),
        PLAIN.replace(',', "\t").to_uppercase(),
        PLAIN.replace(',', " | "),
        PLAIN.replace("2021-11-03 05:00", "44503.2083333333") + "Total,,,,1200",
        format!("\"{}\"\r\n", PLAIN.trim().replace(',', "\", \"").replace('\n', "\"\r\n\"")),
        format!("\u{feff}sep=;\n{}", PLAIN.replace(',', ";").replace("1200", "1.200")),
        format!("Nightly loads, November\n\n{}", PLAIN.replace("1200", "\"1,200\"")),
        format!("{header}\n---,------,-----,---,----\n{body}{header}\n\n(2 rows affected)\n"),
        PLAIN.replace("2021-11-03", "11/3/2021").replace("2021-11-13", "11/13/2021"),
        PLAIN.replace("2021-11-03", "03/11/21").replace("2021-11-13", "13/11/21"),
    ] {
        assert_eq!(read(&variant), read(PLAIN), "{variant}");
    }
}

#[test]
fn numbers_are_read_with_their_separators() {
    let value = |name: &str, delimiter: char, cell: &str| {
        let input = format!("job,end,{name}\nA,2021-11-03,\"").replace(',', &delimiter.to_string()) + cell + "\"";
        formats::read(input.as_bytes(), &options()).ok().and_then(|batch| metric(&batch.events[0], name))
    };
    for (name, delimiter, cell, expected) in [
        ("rows", ',', "1,234,567", Some(1234567.0)),
        ("rows", ',', "12,34,567", Some(1234567.0)),
        ("rows", ',', "12.000", Some(12.0)),
        ("rows", ';', "12.000", Some(12000.0)),
        ("rows", ';', "1\u{a0}234", Some(1234.0)),
        ("rows", ',', "1.2E+3", Some(1200.0)),
        ("cpu_s", ';', "1.234,5", Some(1234.5)),
        ("cpu_s", ';', "0,125", Some(0.125)),
        ("cpu_s", ',', "1.234", Some(1.234)),
        ("cpu_s", ';', "1.234", None),
        ("rows", ',', "1,2,3", None),
        ("rows", ',', "12 rows", None),
    ] {
        assert_eq!(value(name, delimiter, cell), expected, "{cell}");
    }
}

#[test]
fn the_order_of_day_and_month_is_never_guessed() {
    let input = "job,end\nA,03/11/2021 05:00\nA,04/11/2021 05:00\n";
    assert_says(&refusal(input), &["line 2", "03/11/2021", "--date-order"]);
    let month_first = Options { date_order: Some(DateOrder::MonthFirst), ..options() };
    assert_eq!(read_with(input, &month_first)[0].time, at("2021-03-11T05:00Z"));
    assert_says(&refusal(format!("{input}A,13/11/2021\nA,11/14/2021")), &["line 5", "when read day first"]);
}

#[test]
fn a_run_across_the_end_of_summer_time_keeps_its_length() {
    let event = read_with("job,start,end\nA,2021-10-31 01:50,2021-10-31 01:10", &london()).remove(0);
    assert_eq!(event.time.seconds_since(event.started_at.unwrap()), 1200.0);
}

#[test]
fn a_bad_row_is_named_by_its_line_and_column() {
    for ending in ["\n", "\r\n"] {
        for (row, cause) in [
            ("C,odd,2021-11-03 05:00,2021-11-03 05:20,1", "status: \"odd\" is not a known status"),
            ("C,ok,2021-11-03 05:00,later,1", "end: \"later\" is not a time"),
            ("C,ok,2021-11-03 05:00,2021-11-03 05:20,1,200", "6 cells and the header 5"),
            ("C,ok,2021-11-03 05:00", "cut short"),
            ("C,ok,2021-11-03 05:00,2021-11-03 05:20,\"1\nD,ok", "never closed"),
            ("C,,,,1200", "neither a start nor an end"),
        ] {
            assert_says(&refusal(format!("Title\n{PLAIN}{row}\n").replace('\n', ending)), &["line 5", cause]);
        }
    }
    assert_says(&refusal(b"job,end\n\nCaf\xe9,2021-11-03"), &["line 3", "not UTF-8"]);
    assert_says(&refusal("job,end,end\n"), &["two columns"]);
}
