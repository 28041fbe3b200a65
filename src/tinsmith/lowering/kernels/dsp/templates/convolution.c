{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% set across = layout.runs // layout.rows %}
{# With a list of rows, `at` counts within one of them. #}
{% set source, input = read_from.parameter(lists_rows), "input[row]" if lists_rows else "input" %}
typedef struct {
    {{ multiply }}_t batch;
    window_t window;
    int32_t input_channels, input_zero_point;
    int32_t first_inside, end_inside;    /* the output columns that read no padding beside them */
    int32_t input_offset, output_offset; /* the first channels of this group */
{% if is_padded %}
    int32_t run_offset;                  /* in scratch, of room for one run */
{% endif %}
} {{ name }}_t;

{% if is_padded %}
/* Fills the column of a pixel whose window hangs over the edge. `run` is room for one run. */
KERNEL void {{ name }}_edge(const {{ name }}_t *layer, {{ source }}, const taps_t *down,
    int32_t x, int16_t *column, int8_t *run)
{
    const taps_t across = taps_inside(&layer->window.columns, x);
    const int32_t channels = layer->input_channels, row_size = {{ "0" if lists_rows else "layer->window.columns.input * channels" }};
    const int32_t row_step = layer->window.rows.dilation * row_size;
    const int32_t first_row = down->first, end_row = across.count ? first_row + down->count : 0;
    const uint32_t padding = in_every_byte(layer->input_zero_point);
    int32_t at = {{ "layer->input_offset" if lists_rows else "down->position * row_size" }} + across.position * channels;

    UNROLL(1)
    for (int32_t row = 0; row < {{ layout.rows }}; row++) {
        const int is_inside = row >= first_row && row < end_row;
        if (row == 0 || row == end_row) {
            UNROLL(4)
            for (int32_t i = 0; i < {{ layout.run_bytes }}; i += 4) {
                store_word(run + i, padding);
            }
        }
{% if across == 1 and layout.run_taps > 1 %}
        const int8_t *values = run;
        if (is_inside && across.count == {{ layout.run_taps }}) {
            values = {{ input }} + at;
        } else if (is_inside) {
            copy_run(run + across.first * channels, {{ input }} + at, across.count * channels);
        }
        {{ widen }}(column, row, values);
{% else %}
        UNROLL(1)
        for (int32_t tap = 0; tap < {{ across }}; tap++) {
            const int32_t offset = (tap - across.first) * layer->window.columns.dilation * channels;
            const int is_read = is_inside && tap >= across.first && tap < across.first + across.count;
            {{ widen }}(column, row * {{ across }} + tap, is_read ? {{ input }} + (at + offset) : run);
        }
{% endif %}
        at += is_inside ? row_step : 0;
    }
}

{% endif %}
/* A convolution, a batch of pixels at a time; a batch may continue on the next row. */
KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows, name="rows" if lists_rows else "input") }}, {{ "const int8_t *skip, " if adds }}int8_t *output,
    int32_t first_row, int32_t end_row, void *scratch)
{
    const window_t *const window = &layer->window;
    const int32_t top = first_input_row(window, first_row), channels = layer->input_channels;
    const int32_t row_size = {{ "0" if lists_rows else "window->columns.input * channels" }}, pixel_step = window->columns.stride * channels;
    const int32_t row_step = window->rows.dilation * row_size, tap_step = window->columns.dilation * channels;
    int16_t *const columns = (int16_t *)scratch;
    int16_t *column = columns;
    int32_t filled = 0{{ ", lane = 0" if lanes > 1 }};

{% if not lists_rows %}
    input += layer->input_offset;
{% endif %}
    output += layer->output_offset;
{% if adds %}
    skip += layer->output_offset;
{% endif %}
    for (int32_t y = first_row; y < end_row; y++) {
        taps_t down = taps_inside(&window->rows, y);
        down.position -= top;
{% if lists_rows %}
        {{ source }} = rows + down.position;
{% endif %}
{% if is_padded %}
        const uint32_t inside_count = down.count == {{ layout.rows }} ? (uint32_t)(layer->end_inside - layer->first_inside) : 0;
{% endif %}
        int32_t corner = {{ "layer->input_offset" if lists_rows else "down.position * row_size" }} - window->columns.padding * channels;

        for (int32_t x = 0; x < window->output_width; x++, corner += pixel_step) {
{% if is_padded %}
            if ((uint32_t)(x - layer->first_inside) >= inside_count) {
                {{ name }}_edge(layer, input, &down, x, column, (int8_t *)scratch + layer->run_offset);
            } else {
{% endif %}
{% filter indent(4 if is_padded else 0, first=True) %}
            UNROLL({{ layout.rows if layout.unrolls_runs else 1 }})
            for (int32_t row = 0, at = corner; row < {{ layout.rows }}; row++, at += row_step) {
                UNROLL({{ across if layout.unrolls_runs else 1 }})
                for (int32_t run = 0; run < {{ across }}; run++) {
                    {{ widen }}(column, row * {{ across }} + run, {{ input }} + (at + run * tap_step));
                }
            }
{% endfilter %}
{% if is_padded %}
            }
{% endif %}
{% if lanes > 1 %}
            column += 2;
            if (++lane < {{ lanes }}) {
                continue;
            }
            lane = 0;
{% endif %}
            column += layer->batch.products.column_bytes / 2{{ " - %d" % (2 * lanes) if lanes > 1 }};
            if ((filled += {{ lanes }}) == layer->batch.pixels) {
                {{ multiply }}(&layer->batch, columns, filled, output{{ ", skip" if adds }});
                output += filled * layer->batch.products.output_stride;
{% if adds %}
                skip += filled * layer->batch.products.output_stride;
{% endif %}
                column = columns;
                filled = 0;
            }
        }
    }
    if (column != columns) {
        {{ multiply }}(&layer->batch, columns, filled{{ " + lane" if lanes > 1 }}, output{{ ", skip" if adds }});
    }
}
