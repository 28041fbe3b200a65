{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% set T, is_float, multiplies = value | c_type, value.kind == "f", operation == "multiply" %}
{% set S, W = "float" if is_float else "int32_t", weight | c_type if multiplies else "void" %}
{% set parameters = (read_from.parameter(lists_rows, T, "values"), "const %s *weights" % W, "const tap_walk_t *walk", "%s *sums" % S) %}
/* The {{ {"multiply": "weighted sum", "add": "sum", "compare": "maximum"}[operation] }} over a window, for each of a multiple of {{ lanes }} channels. */
{% if uses_helium or unrolled %}
{% include "lowering/kernels/%s/templates/lane_sums.c" % ("dsp" if unrolled else "helium") %}
#else
{% endif %}
KERNEL void {{ name }}({{ parameters | join(", ") }})
{
    const tap_walk_t steps = *walk;
    (void)weights;

    UNROLL(1)
    for (int32_t channel = 0; channel < steps.channels; channel += 4) {
        {{ S }} {% for lane in range(4) %}sum{{ lane }} = {{ 0 if operation != "compare" else "-3.4028235e38f" if is_float else "INT16_MIN" }}{{ ";" if loop.last else ", " }}{% endfor %}

{% set row = read_from.row("values[steps.rows - rows]", T) ~ " + (steps.value_gap + channel)" %}
        const {{ T }} *value = {{ row | replace("steps.rows - rows", "0") if lists_rows else "values + channel" }};
{% if multiplies %}
        const {{ W }} *weight = weights + channel;
{% endif %}
        UNROLL(1)
        for (int32_t rows = steps.rows, left = steps.columns; left > 0;) {
{% for lane in range(4) %}
{% if operation == "compare" %}
            sum{{ lane }} = value[{{ lane }}] > sum{{ lane }} ? value[{{ lane }}] : sum{{ lane }};
{% else %}
            sum{{ lane }} += value[{{ lane }}]{{ " * %sweight[%d]" % ("(float)" * (is_float and W != "float"), lane) if multiplies }};
{% endif %}
{% endfor %}
            if (--left == 0) {
                if (--rows == 0) {
                    break;
                }
                left = steps.columns;
                value {{ "= " ~ row if lists_rows else "+= steps.value_step + steps.value_gap" }}{{ ", weight += steps.weight_step + steps.weight_gap" if multiplies }};
            } else {
                value += steps.value_step{{ ", weight += steps.weight_step" if multiplies }};
            }
        }
        {% for lane in range(4) %}sums[channel + {{ lane }}] = sum{{ lane }}{{ ";" if loop.last else ", " }}{% endfor %}

    }
}
{% if uses_helium or unrolled %}
#endif
{% endif %}
