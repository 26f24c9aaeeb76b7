# Three ways to run one model. `audition submit examples/variants.yaml` checks them all, follows
# them to their verdicts, and prints the command that compares them.
- &base
  model_repo: HuggingFaceTB/SmolLM2-135M-Instruct
  model_name: Baseline
  # Not under generation_params: `<<` copies keys, and would replace that mapping whole.
  temperature: 0.7
  best_of: 4

- <<: *base
  model_name: Cooler
  temperature: 0.3

- <<: *base
  model_name: One sample
  best_of: 1
