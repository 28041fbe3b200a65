{# Jinja macros for the inner loop of convolutions and dense layers.
   r0 walks through the weights and r1 through the columns, which end at r2. #}

{% macro step(block, quads, is_first) %}
{% set weights = block.weight_registers[:2 * quads] %}
{% set per_load = block.words_per_load(2 * quads) %}
ldm r0!, { {{- weights | join(", ") -}} }
{% for weight in weights %}
{% set at = loop.index0 % per_load * block.pixels %}
{% set values = block.value_registers[at:at + block.pixels] %}
{% set from_bias = is_first and loop.first %}
{% if at == 0 and block.is_direct %}
ldm r1!, { {{- block.value_registers[:2 * quads:2] | join(", ") -}} }
{% for even, odd in block.value_registers[:2 * quads] | batch(2) %}
sxtb16 {{ odd }}, {{ even }}, ror #8
sxtb16 {{ even }}, {{ even }}
{% endfor %}
{% elif at == 0 and block.pixels == block.lanes %}
ldm r1!, { {{- block.value_registers[:per_load * block.pixels] | join(", ") -}} }
{% elif at == 0 %}
{{ "ldrd" if block.pixels == 2 else "ldr" }} {{ values | join(", ") }}, [r1], #{{ 4 * block.lanes }}
{% endif %}
{% if block.is_wide %}
sxtb16 lr, {{ weight }}, ror #8
{% endif %}
{% for sum in block.first_sums %}
smlad {{ sum }}, {{ values[loop.index0] }}, {{ "lr" if block.is_wide else weight }}, {{ block.first_sums[-1] if from_bias else sum }}
{% endfor %}
sxtb16 {{ weight }}, {{ weight }}
{% for sum in block.second_sums %}
smlad {{ sum }}, {{ values[loop.index0] }}, {{ weight }}, {{ block.second_sums[-1] if from_bias else sum }}
{% endfor %}
{% endfor %}
{% endmacro %}

{% macro steps(block, count) %}
{% if count %}
.rept {{ count }}
{{ step(block, block.step_quads, False) }}
.endr
{% endif %}
{% endmacro %}

{% macro sums(block) %}
@ The first products are added to the biases.
ldrd {{ block.first_sums[-1] }}, {{ block.second_sums[-1] }}, [r0], #8
{{ step(block, block.first_quads, True) }}
{% if block.loop_steps %}
{% if block.entry_steps < block.loop_steps %}
@ Enter the loop so that it ends with the columns.
b 3f
{% endif %}
2:
{{ steps(block, block.loop_steps - block.entry_steps) }}
3:
{{ steps(block, block.entry_steps) }}
cmp r1, r2
bne 2b
{% else %}
{{ steps(block, block.entry_steps) }}
{% endif %}
{% endmacro %}

{# In the plain C twin, the two values that meet weight word `i`. #}
{% macro plain_values(block) %}
{% if block.is_direct %}
const int8_t values[2] = {columns[2 * i - i % 2], columns[2 * i - i % 2 + 2]};
{%- else %}
const int16_t *const values = columns + 2 * ({{ block.lanes }} * i + pixel);
{%- endif %}
{% endmacro %}
