{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% set stored, centred, sum = ("float", "float", "float") if is_float else ("int8_t", "int16_t", "int32_t") %}
{% set less_zero = "" if is_float else " - zero" %}
typedef struct {
{% if is_float %}
    struct {
        const float *weights, *bias;
        int32_t count;
        float low, high;
    } filters;
{% else %}
    filters_t filters;
    int32_t input_zero_point;
{% endif %}
    window_t window;
    int32_t channels, depth;
} {{ name }}_t;

{% if form == "products" %}
/* The weights are [filter][depth], filled up with zeros to whole vectors and groups of filters. */
{% else %}
/* A depthwise convolution, whose weights are [tap][channel]. */
{% endif %}
KERNEL void {{ name }}(const {{ name }}_t *parameters, {{ read_from.parameter(lists_rows, stored, "restrict input") }}, {{ stored }} *restrict output,
    int32_t first_row, int32_t end_row, void *scratch)
{
    const {{ name }}_t layer = *parameters;
    const window_axis_t rows = layer.window.rows, columns = layer.window.columns;
    const int32_t top = first_input_row(&layer.window, first_row), channels = layer.channels;
{% if not is_float %}
    const int32_t zero = layer.input_zero_point;
{% endif %}
{% if form == "products" %}
    const int32_t depth = layer.depth;
    {{ centred }} *const restrict patch = ({{ centred }} *)scratch;
    {{ sum }} *const restrict sums = ({{ sum }} *)scratch + depth;
{% else %}
    {{ sum }} *const restrict sums = ({{ sum }} *)scratch;
{% endif %}

    for (int32_t y = first_row; y < end_row; y++) {
        const taps_t down = taps_inside(&rows, y);
        for (int32_t x = 0; x < layer.window.output_width; x++) {
            const taps_t across = taps_inside(&columns, x);
{% if form == "products" %}
            /* Taps that are neighbours in memory are copied as one run. */
            const int32_t run_taps = columns.dilation == 1 ? across.count : 1;
            if (x == 0 || down.count < rows.taps || across.count < columns.taps) {
                for (int32_t i = 0; i < depth; i++) {
                    patch[i] = 0;
                }
            }
{% else %}
            const int32_t run_taps = 1;
            for (int32_t i = 0; i < channels; i++) {
                sums[i] = 0;
            }
{% endif %}
            for (int32_t row = 0; row < down.count; row++) {
                const int32_t line = (down.position + row * rows.dilation - top){{ " * columns.input" if not lists_rows }};
                for (int32_t column = 0; column < across.count; column += run_taps) {
                    const {{ stored }} *const values = {{ read_from.row("input[line]", stored) ~ " + (" if lists_rows else "input + (line + " }}across.position + column * columns.dilation) * channels;
                    const int32_t tap = ((down.first + row) * columns.taps + across.first + column) * channels;
                    for (int32_t i = 0; i < run_taps * channels; i++) {
{% if form == "products" %}
                        patch[tap + i] = ({{ centred }})(values[i]{{ less_zero }});
{% else %}
                        sums[i] += (values[i]{{ less_zero }}) * layer.filters.weights[tap + i];
{% endif %}
                    }
                }
            }
{% if form == "products" %}
            for (int32_t filter = 0; filter < layer.filters.count; filter += {{ at_once }}) {
                const {{ stored }} *const weights = layer.filters.weights + (ptrdiff_t)filter * depth;
                {{ sum }} {% for k in range(at_once) %}sum_{{ k }} = 0{{ ";" if loop.last else ", " }}{% endfor %}

                VECTORISE
                for (ptrdiff_t i = 0; i < depth; i++) {
{% for k in range(at_once) %}
                    sum_{{ k }} += patch[i] * weights[{{ k }} * (ptrdiff_t)depth + i];
{% endfor %}
                }
{% for k in range(at_once) %}
                sums[filter + {{ k }}] = sum_{{ k }};
{% endfor %}
            }
{% endif %}
            for (int32_t filter = 0; filter < layer.filters.count; filter++) {
{% if is_float %}
                const float value = sums[filter] + layer.filters.bias[filter];
                output[filter] = value < layer.filters.low ? layer.filters.low : value > layer.filters.high ? layer.filters.high : value;
{% else %}
                output[filter] = filter_result(&layer.filters, filter, sums[filter]);
{% endif %}
            }
            output += layer.filters.count;
        }
    }
}
