# Audition's settings, for Airflow's containers and the gateway. docs/reference/settings.md lists them all.
apiVersion: v1
kind: ConfigMap
metadata:
  name: audition-settings
data:
  AUDITION_MODE: cluster
  AUDITION_AIRFLOW__URL: http://airflow-api-server.audition:8080
  # Where browsers reach the gateway. Links to it, such as those in Airflow's UI, start with this.
  AUDITION_GATEWAY__URL: https://audition.example.com
  AUDITION_CLUSTER__IMAGE: registry.example.com/audition:0.2.0
  AUDITION_CLUSTER__VLLM_IMAGE: registry.example.com/audition-vllm:0.2.0
  # Or `plain`, on a cluster without KServe.
  AUDITION_CLUSTER__DEPLOYER: kserve
  # The GPUs that Audition may use: two for the minimum pool, and one for a model being judged.
  # With 0, models are served on CPUs.
  AUDITION_CLUSTER__GPUS: "3"
  # To turn this on, add a GPU, since one is then kept for it.
  AUDITION_CLUSTER__QUANTIZE_ON_GPU: "false"
  # These two are an L4's. `audition doctor` compares them with your GPUs.
  AUDITION_CLUSTER__GPU_MEMORY_GB: "24"
  AUDITION_CLUSTER__GPU_CAPABILITY: "8.9"
  # So that services and jobs fit on small nodes together. Each may use up to 4 cores if they are idle.
  AUDITION_CLUSTER__CPU_REQUEST: "0.25"
  # On AWS, a bucket's name must be unique across all accounts.
  AUDITION_CLUSTER__MODEL_BUCKET: audition-models
  AUDITION_CLUSTER__REWARD_BUCKET: audition-rewards
  # A first start also pulls vLLM's image and compiles its kernels.
  AUDITION_DEADLINES__READY_SECONDS: "1200"
