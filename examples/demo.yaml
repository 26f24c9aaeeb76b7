# What `make demo` submits, and then again with best_of=1. Try it with `audition check examples/demo.yaml`.
model_repo: HuggingFaceTB/SmolLM2-360M-Instruct
model_name: SmolLM2 360M
# Not the model's own chatml, as preflight points out: with that it writes replies about three
# times as long, which a laptop is slow to judge.
formatter: pygmalion
generation_params:
  temperature: 0.3  # at the default of 1.0 it forgets the chat, and is rejected
  best_of: 4
