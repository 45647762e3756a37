# NOT RUN: this file has never been applied to Kubernetes. It needs KubeRay 1.5.1 or newer. See docs/guides/cluster.md.
#
# Push the Dockerfile's two images, and fill in their names and your bucket. Then, from your project's folder:
#
#     kubectl create secret generic gptnt-keys --from-file=keys.env=.env    # with AWS_* for the bucket
#     kubectl create configmap gptnt-project --from-file=batch.yaml
#     kubectl apply -f examples/clusters/kuberay.yaml
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: gptnt
spec:
  entrypoint: gptnt-ray run batch.yaml --output s3://bucket/run
  backoffLimit: 2  # each retry is a new cluster, whose games go on from the bucket
  activeDeadlineSeconds: 172800
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {idleTimeoutSeconds: 120}

    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          securityContext: {fsGroup: 1000}
          containers:
            - name: ray-head
              image: registry.example.com/gptnt-ray:latest
              workingDir: /home/gptnt/project
              resources:
                requests: {cpu: "8", memory: 16Gi}
                limits: {cpu: "8", memory: 16Gi}
              volumeMounts:
                - {name: keys, mountPath: /home/gptnt/.gptnt-ray, readOnly: true}
                # Each further file of the project needs a line like this, and a --from-file.
                - {name: project, mountPath: /home/gptnt/project/batch.yaml, subPath: batch.yaml, readOnly: true}
          volumes:
            - name: keys
              secret: {secretName: gptnt-keys, defaultMode: 288}  # 0440
            - name: project
              configMap: {name: gptnt-project}

    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: registry.example.com/gptnt-ray-gpu:latest
                resources:  # a replica's GPUs must fit in one worker
                  requests: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "2"}
                  limits: {cpu: "16", memory: 96Gi, nvidia.com/gpu: "2"}
