"""Model-written chat templates, each with the habits of one family's."""

ALTERNATE = """{% for turn in turns %}
  {% if turn.role != loop.cycle('user', 'assistant') %}
    {{ raise_exception('Speakers must alternate, and the user begins.') }}
  {% endif %}
{% endfor %}
"""
SPLIT_OFF_SYSTEM = """{% set briefed = messages[0].role == 'system' %}
{% set brief = messages[0].content if briefed else '' %}
{% set turns = messages[1:] if briefed else messages %}
"""

TEMPLATES = {
    # Writes BOS, and opens a reply whether or not one is asked for.
    "llama 3": """{{ bos_token }}{% for turn in messages + [{'role': 'assistant'}] %}
<|start_header_id|>{{ turn.role }}<|end_header_id|>

{% if turn.content is defined %}{{ turn.content | trim }}<|eot_id|>{% endif %}{% endfor %}""",
    "llama 3 with a date": SPLIT_OFF_SYSTEM
    + """{% macro header(role) %}<|start_header_id|>{{ role }}<|end_header_id|>

{% endmacro %}
{{ bos_token ~ header('system') }}Today is {{ strftime_now('%d %b %Y') }}.

{{ brief }}<|eot_id|>{% for turn in turns %}{{ header(turn.role) ~ turn.content }}<|eot_id|>
{%- endfor %}{{ header('assistant') if add_generation_prompt }}""",
    # The system message is inside the first user turn.
    "llama 2": SPLIT_OFF_SYSTEM
    + ALTERNATE
    + """{% for turn in turns %}{% if turn.role == 'user' %}
{{ bos_token }}[INST] {{ '<<SYS>>\n' ~ brief ~ '\n<</SYS>>\n\n' if briefed and loop.first }}
{{- turn.content }} [/INST]{% else %} {{ turn.content }} {{ eos_token }}{% endif %}{% endfor %}""",
    # No system role, and the assistant is called model.
    "gemma": "{% set turns = messages %}"
    + ALTERNATE
    + """{{ bos_token }}{% for turn in turns %}
<start_of_turn>{{ {'assistant': 'model'}.get(turn.role, turn.role) }}
{{ turn.content | trim }}<end_of_turn>
{% endfor %}{{ '<start_of_turn>model\n' if add_generation_prompt }}""",
    # The system message moves to the last user turn.
    "mistral": SPLIT_OFF_SYSTEM
    + ALTERNATE
    + """{{ bos_token }}{% for turn in turns %}{% if turn.role == 'user' %}
[INST] {{ brief ~ '\n\n' if briefed and loop.last }}{{ turn.content }}[/INST]
{%- else %} {{ turn.content ~ eos_token }}{% endif %}{% endfor %}""",
    # A default system prompt, and reasoning that can be turned off.
    "qwen": SPLIT_OFF_SYSTEM
    + """<|im_start|>system
{{ brief or 'You are a helpful assistant.' }}<|im_end|>
{% for turn in turns %}<|im_start|>{{ turn.role }}
{% generation %}{{ turn.content }}{% endgeneration %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{{ '<think>\n\n</think>\n\n' if enable_thinking is false }}{% endif %}""",
    # Ends with EOS when no reply is asked for.
    "phi": """{% for turn in messages %}<|{{ turn.role }}|>
{{ turn.content }}<|end|>
{% endfor %}{{ '<|assistant|>\n' if add_generation_prompt else eos_token }}""",
    "phi that drops the system message": """{% for turn in messages %}
{% if turn.role == 'system' %}{% continue %}{% endif %}<|{{ turn.role }}|>
{{ turn.content }}<|end|>
{% endfor %}{{ '<|assistant|>\n' if add_generation_prompt else eos_token }}""",
    # None of its markup stands whole in its source.
    "zephyr": """{% for turn in messages %}
{{ '<|' + turn.role + '|>\n' + turn.content + eos_token }}
{% endfor %}{{ '<|' + 'assistant' + '|>\n' if add_generation_prompt }}""",
    "plain words": """{% for turn in messages %}{{ turn.role | upper }}: {{ turn.content }}
{% endfor %}{{ 'ASSISTANT:' if add_generation_prompt }}""",
}
