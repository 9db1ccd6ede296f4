# A stream whose workers share the partitions through Kafka. Scale it at will.
# This manifest passes a schema check, and has never run on a cluster.
#
#   kubectl create secret generic weir-listen --from-literal=token="$(openssl rand -hex 24)"
#   kubectl apply -f stream.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders-stream
data:
  BROKERS: kafka:9092
  OUT: s3://lake/orders
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders-stream-job
data:
  job.yaml: |
    name: orders
    sources:
      - brokers: ${BROKERS}
        subscribe: orders
        groupMode: balance
        startingTimestamp: 2026-04-01T00:00:00Z
        startingOffsetsByTimestampStrategy: latest
        maxOffsetsPerTrigger: 1000000
        format: json
        schema: order_id BIGINT, ts TIMESTAMP, region STRING, amount DECIMAL(12,2)
    sinks:
      - delta:
          path: ${OUT}
    trigger: 30s
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders-stream
spec:
  replicas: 3
  selector:
    matchLabels: {app: orders-stream}
  template:
    metadata:
      labels: {app: orders-stream}
    spec:
      # SIGTERM finishes the batch in hand. One that takes longer is read again by another worker.
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: weir
          image: weir:local # your build of the Dockerfile
          args: [run, /etc/weir/job.yaml, "--listen=0.0.0.0:9090", --log-format=json]
          ports:
            - {name: http, containerPort: 9090}
          env:
            # Metrics, status and stop ask for it. The probes do not.
            - name: WEIR_LISTEN_TOKEN
              valueFrom:
                secretKeyRef: {name: weir-listen, key: token}
          envFrom:
            - configMapRef: {name: orders-stream}
            # AWS_ACCESS_KEY_ID and the like, unless the pod has a role.
            - secretRef: {name: weir-credentials, optional: true}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 512Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /etc/weir, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: job, configMap: {name: orders-stream-job}}
        - {name: tmp, emptyDir: {}}
