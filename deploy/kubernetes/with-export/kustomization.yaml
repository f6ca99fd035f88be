# The base, and the export to Elasticsearch or OpenSearch.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, export.yaml]
components: [../common]
patches:
  - target: {kind: StatefulSet, name: aspire-export}
    patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: aspire-export}
      spec:
        template:
          spec:
            containers:
              - name: aspire
                env:
                  - {name: ASPIRE_EXPORT_LISTEN, value: "0.0.0.0:7413"}
                  - {name: ASPIRE_EXPORT_URL, value: "https://opensearch:9200"}
                  - {name: ASPIRE_EXPORT_USERNAME, value: aspire}
                  - {name: ASPIRE_EXPORT_PASSWORD, value: '{ env = "SEARCH_PASSWORD" }'}
