# Publishes the rows of backfill.yaml. Run too early, it fails and names the missing tasks.
apiVersion: batch/v1
kind: Job
metadata:
  name: orders-backfill-commit
spec:
  backoffLimit: 4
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
      containers:
        - name: commit
          image: weir:local # your build of the Dockerfile
          args: [backfill, commit, /etc/weir/job.yaml, --plan=$(PLAN)]
          envFrom:
            - configMapRef: {name: orders-backfill}
            - secretRef: {name: weir-credentials, optional: true}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /etc/weir, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: job, configMap: {name: orders-backfill-job}}
        - {name: tmp, emptyDir: {}}
