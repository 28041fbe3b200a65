{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% set taps = offsets | length %}
/* A depthwise convolution, one channel at a time, with the places of its taps as constants.
{% if plane %}
 * The channel's values for {{ plane.output_rows }} rows of results are first copied into a padded plane.
{% endif %}
 */
typedef struct {
    const int8_t *weights; /* [filter][tap] */
    const int32_t *scales;
    int32_t count, output_min, output_max;
    window_t window;
    int32_t zero_point;
} {{ name }}_t;

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows) }}, int8_t *output,
    int32_t first_row, int32_t end_row, void *scratch)
{
    const int32_t low = layer->output_min, high = layer->output_max;
{% if plane %}
    const window_axis_t *const down = &layer->window.rows;
    const int32_t top = first_input_row(&layer->window, first_row);
    int8_t *const plane = (int8_t *)scratch;
{% else %}
    (void)scratch;
{% endif %}

    while (first_row < end_row) {
{% if plane %}
        const int32_t rows = end_row - first_row < {{ plane.output_rows }} ? end_row - first_row : {{ plane.output_rows }};
        const int32_t start = first_row * down->stride - down->padding;
        const int32_t end = start + (rows - 1) * down->stride + (down->taps - 1) * down->dilation + 1;
        const int32_t first_inside = start < 0 ? 0 : start, end_inside = end < down->input ? end : down->input;
        for (int32_t at = 0; at < (end - start) * {{ plane.width }}; at++) {
            ((volatile int8_t *)plane)[at] = (int8_t)layer->zero_point; /* or it would become a call of memset */
        }
{% else %}
        const int32_t rows = end_row - first_row;
{% endif %}
        const int8_t *weights = layer->weights;
        const int32_t *scale = layer->scales;

        UNROLL(1)
        for (int32_t filter = 0; filter < {{ filters }}; filter++, weights += {{ taps }}, scale += SCALE_WORDS) {
            const int32_t channel = filter{{ " / %d" % multiplier if multiplier > 1 }};
{% if plane %}
{% if multiplier > 1 %}
            const int32_t end_new = filter % {{ multiplier }} ? first_inside : end_inside; /* a channel's filters share the plane */
{% endif %}
            UNROLL(1)
            for (int32_t row = first_inside; row < {{ "end_new" if multiplier > 1 else "end_inside" }}; row++) {
                const int8_t *const from = {{ "input[row - top]" if lists_rows else "input + (row - top) * %d" % plane.input_row_size }} + channel;
                int8_t *const to = plane + (row - start) * {{ plane.width }} + {{ plane.left }};
                UNROLL({{ [plane.copied, 4] | min }})
                for (int32_t x = 0; x < {{ plane.copied }}; x++) {
                    ((volatile int8_t *)to)[x] = from[x * {{ filters // multiplier }}];
                }
            }
{% endif %}
{% for tap in range(held) %}
            const int32_t w{{ tap }} = weights[{{ tap }}];
{% endfor %}
            const int32_t multiplier = scale[SCALE_MULTIPLIER], addend = scale[SCALE_ADDEND], shift = scale[SCALE_SHIFT];
            const uint32_t bias = (uint32_t)scale[SCALE_BIAS];
            UNROLL(1)
            for (int32_t y = 0; y < rows; y++) {
                UNROLL(1)
                for (int32_t x = 0; x < {{ width }}; x++) {
{% if listed_columns %}
                    const int8_t *values = input[y * {{ steps[0] }}] + channel + x * {{ steps[1] }};
{% else %}
                    const int8_t *const values = {{ "plane" if plane else "input + channel" }} + y * {{ steps[0] }} + x * {{ steps[1] }};
{% endif %}
                    uint32_t sum = bias;
{% for offset in offsets %}
{% if listed_columns and loop.index0 and loop.index0 is divisibleby listed_columns %}
                    values = input[y * {{ steps[0] }} + {{ loop.index0 // listed_columns }}] + channel + x * {{ steps[1] }};
{% endif %}
                    sum += (uint32_t)(values[{{ offset }}] * {{ "w%d" % loop.index0 if loop.index0 < held else "weights[%d]" % loop.index0 }});
{% if loop.index is even %}
                    DUE_NOW(sum, values);
{% endif %}
{% endfor %}
                    output[(y * {{ width }} + x) * {{ filters }} + filter] = (int8_t)clamp(scale_{{ rounding }}(sum, multiplier, addend, shift), low, high);
                }
            }
        }
        first_row += rows, output += rows * {{ width * filters }};
    }
}
