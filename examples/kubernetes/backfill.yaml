# The tasks of a backfill, as an Indexed Job. backfill-commit.yaml follows it.
# These manifests pass a schema check, and have never run on a cluster.
#
#   kubectl apply -f backfill.yaml
#   kubectl wait --for=condition=complete --timeout=24h job/orders-backfill
#   kubectl apply -f backfill-commit.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders-backfill
data:
  BROKERS: kafka:9092
  OUT: s3://lake/orders
  # Each backfill needs a folder of its own.
  PLAN: s3://lake/plans/orders-march
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders-backfill-job
data:
  job.yaml: |
    name: orders
    sources:
      - brokers: ${BROKERS}
        subscribe: orders
        startingTimestamp: 2026-03-01T00:00:00Z
        endingTimestamp: 2026-04-01T00:00:00Z
        startingOffsetsByTimestampStrategy: latest
        format: json
        schema: order_id BIGINT, ts TIMESTAMP, region STRING, amount DECIMAL(12,2)
    sinks:
      - delta:
          path: ${OUT}
    trigger: batch
---
apiVersion: batch/v1
kind: Job
metadata:
  name: orders-backfill
spec:
  completionMode: Indexed # gives each pod its task in JOB_COMPLETION_INDEX
  completions: 16 # the same as --tasks below
  parallelism: 4
  backoffLimitPerIndex: 4
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # No retry mends a mistake in the job, or lost records.
      - action: FailJob
        onExitCodes: {operator: In, values: [2, 3]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The first pod writes the plan, and the others find it.
        - name: plan
          image: weir:local # your build of the Dockerfile
          args: [backfill, plan, /etc/weir/job.yaml, --plan=$(PLAN), --tasks=16]
          envFrom: &settings
            - configMapRef: {name: orders-backfill}
            # AWS_ACCESS_KEY_ID and the like, unless the pod has a role.
            - secretRef: {name: weir-credentials, optional: true}
          resources: &resources
            requests: {cpu: "2", memory: 512Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: job, mountPath: /etc/weir, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: task
          image: weir:local
          args: [backfill, task, /etc/weir/job.yaml, --plan=$(PLAN)]
          envFrom: *settings
          resources: *resources
          securityContext: *confined
          volumeMounts: *mounts
      volumes:
        - {name: job, configMap: {name: orders-backfill-job}}
        - {name: tmp, emptyDir: {}}
