{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% macro column(k) %}(uint32_t)(a * w0{{ k }} + b * w1{{ k }} + c * w2{{ k }}){% endmacro %}
{% macro padding(k) %}(uint32_t)(layer->zero_point * (w0{{ k }} + w1{{ k }} + w2{{ k }})){% endmacro %}
{% set load = "a = above[at], b = middle[at], c = below[at], at += channels;" %}
{% set store = "*to = (int8_t)clamp(scale_%s(sum, multiplier, addend, shift), low, high);" % rounding %}
/* A 3x3 depthwise convolution with stride {{ stride }} across. One channel's weights stay in registers for a
 * whole row. Each column of inputs is read once, and added to all the sums that it belongs to. */
typedef struct {
    const int8_t *weights; /* [channel][row][column] */
    const int32_t *scales;
    int32_t count, output_min, output_max;
    window_t window;
    int32_t zero_point, pads_right;
} {{ name }}_t;

KERNEL void {{ name }}_row(const {{ name }}_t *layer, const int8_t *above, const int8_t *middle,
    const int8_t *below, int8_t *output)
{
    const int32_t channels = layer->count, low = layer->output_min, high = layer->output_max;
    const int32_t inside = (layer->window.output_width - layer->pads_right) * channels;
    const int8_t *weights = layer->weights;
    const int32_t *scale = layer->scales;

    UNROLL(1)
    for (int32_t channel = 0; channel < channels; channel++, weights += 9, scale += SCALE_WORDS) {
{% for row in range(3) %}
        const int32_t {% for k in range(3) %}w{{ row }}{{ k }} = weights[{{ 3 * row + k }}]{{ ";" if loop.last else ", " }}{% endfor %}

{% endfor %}
        const int32_t multiplier = scale[SCALE_MULTIPLIER], addend = scale[SCALE_ADDEND], shift = scale[SCALE_SHIFT];
        const uint32_t bias = (uint32_t)scale[SCALE_BIAS];
        int8_t *to = output + channel, *const end = to + inside;
        int32_t at = channel, a, b, c;
        uint32_t sum;

        if (layer->window.columns.padding) {
            sum = bias + {{ padding(0) }};
        } else {
            {{ load }}
            sum = bias + {{ column(0) }};
        }
{% if stride == 1 %}
        {{ load }}
        sum += {{ column(1) }};
        uint32_t next = bias + {{ column(0) }};
{% endif %}
        UNROLL(1)
        for (; to != end; to += channels) {
{% if stride == 2 %}
            {{ load }}
            sum += {{ column(1) }};
{% endif %}
            {{ load }}
            sum += {{ column(2) }};
            {{ store }}
{% if stride == 1 %}
            sum = next + {{ column(1) }};
{% endif %}
            {{ "next" if stride == 1 else "sum" }} = bias + {{ column(0) }};
        }
        if (layer->pads_right) {
{% if stride == 2 %}
            {{ load }}
            sum += {{ column(1) }};
{% endif %}
            sum += {{ padding(2) }};
            {{ store }}
        }
    }
}

/* The scratch holds a row of zero points, which stands for the rows above and below the input. */
KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows) }}, int8_t *output,
    int32_t first_row, int32_t end_row, void *scratch)
{
    const window_axis_t *const rows = &layer->window.rows;
    const int32_t top = first_input_row(&layer->window, first_row), row_size = layer->window.columns.input * layer->count;

    for (int32_t y = first_row; y < end_row; y++, output += layer->window.output_width * layer->count) {
        const int8_t *lines[3];
        for (int32_t tap = 0; tap < 3; tap++) {
            const int32_t row = y * rows->stride - rows->padding + tap;
            if (row >= 0 && row < rows->input) {
                lines[tap] = {{ "input[row - top]" if lists_rows else "input + (row - top) * row_size" }};
                continue;
            }
            const uint32_t zero_points = in_every_byte(layer->zero_point);
            for (int32_t word = 0; word < (row_size + 3) / 4; word++) {
                ((volatile uint32_t *)scratch)[word] = zero_points; /* or it would become a call of memset */
            }
            lines[tap] = (const int8_t *)scratch;
        }
        {{ name }}_row(layer, lines[0], lines[1], lines[2], output);
    }
}
