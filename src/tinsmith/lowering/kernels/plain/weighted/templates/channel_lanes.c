{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% set T, is_float = value | c_type, value.kind == "f" %}
{% set S = "float" if is_float else "int32_t" %}
typedef struct {
{% if declaration %}
    const {{ weight | c_type }} *weights; /* [row][column][channel] */
    {{ declaration }}_t scaling;
    void (*scale)(const {{ declaration }}_t *scaling, const {{ S }} *sums, {{ T }} *output, int32_t first, int32_t count);
{% else %}
    {{ S }} output_min, output_max;
{% endif %}
{% if not sums %}
    void (*sum)({{ read_from.parameter(lists_rows, T, "values") }}, const {{ weight | c_type }} *weights, const tap_walk_t *walk, {{ S }} *sums);
{% endif %}
    window_t window;
    int32_t channels;
} {{ name }}_t;

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows, T) }}, {{ T }} *output,
    int32_t first_row, int32_t end_row, void *scratch)
{
    const window_axis_t *const rows = &layer->window.rows, *const columns = &layer->window.columns;
    const int32_t top = first_input_row(&layer->window, first_row), channels = layer->channels;
    const int32_t row_size = {{ "0" if lists_rows else "columns->input * channels" }};
    {{ S }} sums[{{ tile }}];
    tap_walk_t walk;
    walk.value_step = columns->dilation * channels;
    walk.weight_step = channels;
    (void)scratch;

    for (int32_t y = first_row; y < end_row; y++) {
        const taps_t down = taps_inside(rows, y);
        walk.rows = down.count ? down.count : 1;
        for (int32_t x = 0; x < layer->window.output_width; x++, output += channels) {
            const taps_t across = taps_inside(columns, x);
            walk.columns = down.count ? across.count : 0;
{% if not lists_rows %}
            walk.value_gap = rows->dilation * row_size - across.count * walk.value_step;
{% endif %}
            walk.weight_gap = (columns->taps - across.count) * channels;
            const int32_t corner = (down.position - top) * row_size + across.position * channels;
{% if declaration %}
            const int32_t first_weight = walk.columns ? (down.first * columns->taps + across.first) * channels : 0;
{% endif %}

            UNROLL(1)
            for (int32_t first = 0; first < channels; first += walk.channels) {
                /* A last block that is not full starts early, and repeats some channels. */
                first = first > channels - {{ lanes }} ? channels - {{ lanes }} : first;
                walk.channels = channels - first > {{ tile }} ? {{ tile }} : (channels - first) & ~{{ lanes - 1 }};
{% if lists_rows %}
                walk.value_gap = walk.columns ? corner + first : 0;
{% endif %}
{% set values = "input + (down.position - top)" if lists_rows else "walk.columns ? input + (corner + first) : (const %s *)(void *)sums" % T %}
                {{ sums or "layer->sum" }}({{ values }}, {{ "layer->weights + (first_weight + first)" if declaration else "NULL" }}, &walk, sums);
{% if declaration %}
                layer->scale(&layer->scaling, sums, output + first, first, walk.channels);
{% else %}
                const {{ S }} low = layer->output_min, high = layer->output_max{{ ", taps = (%s)(walk.rows * walk.columns)" % S if operation == "add" }};
                for (int32_t i = 0, count = walk.channels; i < count; i++) {
{% if is_float %}
                    output[first + i] = limit_float(sums[i]{{ " / taps" if operation == "add" }}, low, high);
{% else %}
                    output[first + i] = ({{ T }})clamp({{ "rounded_mean(sums[i], taps)" if operation == "add" else "sums[i]" }}, low, high);
{% endif %}
                }
{% endif %}
            }
        }
    }
}
