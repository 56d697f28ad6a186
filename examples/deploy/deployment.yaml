apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      # The three times agree: readiness fails within 2 s, the delay is 5 s, the deadline is 25 s,
      # and SIGKILL would come at 30 s.
      terminationGracePeriodSeconds: 30
      containers:
        - name: orders
          image: orders
          ports:
            - containerPort: 8080
          env:
            - {name: GRACE_DELAY, value: 5s}
            - {name: GRACE_DEADLINE, value: 25s}
            - {name: GRACE_REPORT, value: /dev/termination-log}
          terminationMessagePath: /dev/termination-log
          readinessProbe:
            httpGet: {path: /ready, port: 8080}
            periodSeconds: 2
            failureThreshold: 1
