# Three workers, each on a node of its own. Provide the image and a ReadWriteMany claim. Then:
#
#   sed "s/START_AT/$(date -d '+3 min' +%s)/" deploy/kubernetes-job.yaml | kubectl create -f -
#   linerate merge RESULTS/START_AT    # wherever the claim is mounted
apiVersion: batch/v1
kind: Job
metadata:
  generateName: linerate-
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  # A worker that started again would be too late, and one that fails must not end the others.
  backoffLimitPerIndex: 0
  template:
    metadata:
      labels:
        app: linerate
    spec:
      restartPolicy: Never
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: linerate
      securityContext:
        fsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          image: linerate
          imagePullPolicy: IfNotPresent
          env:
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          args:
            - run
            - front-ends
            - --brokers=kafka:9092
            - --topic=load
            - --worker=$(INDEX)/3
            - --start-at=START_AT
            - --out=/results/START_AT/$(INDEX)
          # With no CPU limit, since a quota pauses threads and shows as latency.
          resources:
            requests:
              cpu: "4"
              memory: 2Gi
          volumeMounts:
            - name: results
              mountPath: /results
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: linerate-results
