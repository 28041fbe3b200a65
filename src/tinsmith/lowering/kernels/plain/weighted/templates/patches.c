{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% set T, V = value | c_type, column | c_type %}
typedef struct {
    {{ matrix }}_t matrix;
    window_t window;
    int32_t channels;
{% if gathers %}
    int32_t depth, padding; /* the room for a patch, and the value that stands for zero */
{% endif %}
} {{ name }}_t;
{% if gathers %}

/* Copies what one output pixel reads{{ ", less 128" if value.kind == "u" }}. */
KERNEL void {{ name }}_copy(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows, T) }}, int32_t top,
    const taps_t *down, int32_t x, {{ V }} *patch)
{
    const window_axis_t *const rows = &layer->window.rows, *const columns = &layer->window.columns;
    const taps_t across = taps_inside(columns, x);
    const int32_t channels = layer->channels, row_size = {{ "0" if lists_rows else "columns->input * channels" }};
    /* Taps that are neighbours in memory are copied as one run. */
    const int32_t runs = !down->count ? 0 : columns->dilation == 1 ? across.count > 0 : across.count;
    const int32_t length = columns->dilation == 1 ? across.count * channels : channels;
    const int32_t is_inside = down->count == rows->taps && across.count == columns->taps;

{% if copies_vectors %}
    if (!is_inside) {
        helium_fill(patch, layer->padding, layer->depth * {{ column.itemsize }});
    }
{% else %}
    const {{ V }} padding = ({{ V }})layer->padding;
    for (int32_t i = is_inside ? rows->taps * columns->taps * channels : 0, end = layer->depth; i < end; i++) {
        patch[i] = padding;
    }
{% endif %}
    UNROLL(1)
    for (int32_t run = 0; run < runs; run++) {
        int32_t from = (down->position - top) * row_size + (across.position + run * columns->dilation) * channels;
        int32_t to = (down->first * columns->taps + across.first + run) * channels;
{% if copies_vectors and lists_rows %}
        UNROLL(1)
        for (int32_t row = 0; row < down->count; row++, to += columns->taps * channels) {
            helium_copy_runs((int8_t *)(patch + to), input[down->position - top + row] + from * {{ column.itemsize }}, length * {{ column.itemsize }}, 1, 0, 0);
        }
{% elif copies_vectors %}
        helium_copy_runs((int8_t *)(patch + to), (const int8_t *)(input + from), length * {{ column.itemsize }}, down->count,
                         columns->taps * channels * {{ column.itemsize }}, rows->dilation * row_size * {{ column.itemsize }});
{% else %}
        UNROLL(1)
        for (int32_t left = down->count; left > 0; left--, from += rows->dilation * row_size, to += columns->taps * channels) {
            const {{ T }} *value = {{ read_from.row("input[down->position - top + down->count - left]", T) if lists_rows else "input" }} + from;
            {{ V }} *copy = patch + to;
            int32_t rest = length;
            UNROLL(1)
            for (; rest >= 4; rest -= 4, value += 4, copy += 4) {
{% for i in range(4) %}
                copy[{{ i }}] = {{ "(%s)(value[%d] - 128)" % (V, i) if value.kind == "u" else "value[%d]" % i }};
{% endfor %}
            }
            UNROLL(1)
            for (; rest > 0; rest--) {
                *copy++ = {{ "(%s)(*value++ - 128)" % V if value.kind == "u" else "*value++" }};
            }
        }
{% endif %}
    }
}
{% endif %}

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows, T) }}, {{ T }} *output,
    int32_t first_row, int32_t end_row, void *scratch)
{
    const window_t *const window = &layer->window;
    const int32_t top = first_input_row(window, first_row);
    const {{ V }} *patches[{{ pixels }}] = {NULL};
    int32_t pixels = 0;
{% if not gathers %}
    (void)scratch;
{% endif %}

    for (int32_t y = first_row; y < end_row; y++) {
{% if gathers %}
        const taps_t down = taps_inside(&window->rows, y);
{% elif lists_rows %}
        const {{ T }} *const row = {{ read_from.row("input[y * window->rows.stride - top]", T) }};
{% else %}
        const {{ T }} *const row = input + (y * window->rows.stride - top) * window->columns.input * layer->channels;
{% endif %}
        for (int32_t x = 0; x < window->output_width; x++) {
{% if gathers %}
            {{ V }} *const patch = ({{ V }} *)scratch + pixels * layer->depth;
            {{ name }}_copy(layer, input, top, &down, x, patch);
            patches[pixels++] = patch;
{% else %}
            patches[pixels++] = row + x * window->columns.stride * layer->channels;
{% endif %}
            if (pixels == {{ pixels }}) {
                {{ matrix }}(&layer->matrix, patches, pixels, output);
                output += pixels * layer->matrix.count;
                pixels = 0;
            }
        }
    }
{% if pixels > 1 %}
    if (pixels) {
        {{ matrix }}(&layer->matrix, patches, pixels, output);
    }
{% endif %}
}
