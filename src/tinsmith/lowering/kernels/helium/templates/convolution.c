{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% import "lowering/kernels/helium/templates/calling.jinja" as calling with context %}
{% set source, passed = ("const int8_t *const *row, int32_t start", "row, start") if lists_rows else ("const int8_t *row", "row") %}
/* Windows are copied into cells, which hold a run of columns for each row of the window. A patch is
 * one cell, or as many as the window is wide. A grouped convolution is done in parts. */
typedef struct {
    window_t window;
    {{ calling.members() | indent(4) }}
    void (*copy_cells)(int8_t *target, {{ read_from.parameter(lists_rows, name="source") }}, int32_t cells, int32_t rows{{ ", int32_t start" if lists_rows }});
    int32_t input_channels, output_channels, zero_point, parts, part_bytes;
    int32_t column_bytes, cell_bytes, run_columns, cell_stride, cells_per_patch, cells_per_pixel;
    int32_t pieces; /* of a cell, if the window's columns are not neighbours in memory */
    int32_t tile_pixels;
    int32_t has_whole_rows; /* in each tile, so that the padding at the sides stays where it is */
} {{ name }}_t;

/* For a cell that reaches past the left or the right of the input. */
HELPER void {{ name }}_edge(const {{ name }}_t *layer, int8_t *runs, {{ source }},
                             int32_t column, int32_t rows, int is_padded)
{
    const int32_t width = layer->window.columns.input, run_bytes = layer->run_columns * layer->column_bytes;
    const int32_t first = column < 0 ? 0 : column;
    const int32_t end = column + layer->run_columns > width ? width : column + layer->run_columns;

    if (!is_padded) {
        helium_fill(runs, layer->zero_point, rows * run_bytes);
    }
{% if lists_rows %}
    UNROLL(1)
    for (int32_t n = first < end ? 0 : rows; n < rows; n++) {
        helium_copy_runs(runs + n * run_bytes + (first - column) * layer->column_bytes, row[n] + start + first * layer->input_channels,
                         (end - first) * layer->column_bytes, 1, 0, 0);
    }
{% else %}
    if (first < end) {
        helium_copy_runs(runs + (first - column) * layer->column_bytes, row + first * layer->input_channels,
                         (end - first) * layer->column_bytes, rows, run_bytes,
                         layer->window.rows.dilation * width * layer->input_channels);
    }
{% endif %}
}

/* `runs` is where the first row's run goes in the first cell, which starts at `column`. */
KERNEL void {{ name }}_windows(const {{ name }}_t *layer, int8_t *runs, {{ source }},
                                int32_t column, int32_t rows, int32_t cells, int is_padded)
{
    const int32_t stride = layer->cell_stride, last_whole = layer->window.columns.input - layer->run_columns;

    for (; cells > 0 && column + (cells - 1) * stride > last_whole; cells--) {
        {{ name }}_edge(layer, runs + (cells - 1) * layer->cell_bytes, {{ passed }}, column + (cells - 1) * stride, rows, is_padded);
    }
    for (; cells > 0 && column < 0; column += stride) {
        {{ name }}_edge(layer, runs, {{ passed }}, column, rows, is_padded);
        runs += --cells > 0 ? layer->cell_bytes : 0;
    }
    if (cells > 0) {
        layer->copy_cells(runs, {{ "row, cells, rows, start + column * layer->input_channels" if lists_rows else "row + column * layer->input_channels, cells, rows" }});
    }
}

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows) }}, {{ "const int8_t *skip, " if adds }}int8_t *output,
                               int32_t first_row, int32_t end_row, void *scratch)
{
    const window_axis_t *const columns = &layer->window.columns;
    const int32_t top = first_input_row(&layer->window, first_row), width = layer->window.output_width;
    const int32_t run_bytes = layer->run_columns * layer->column_bytes, taps = layer->window.rows.taps;
    int8_t *const patches = (int8_t *)scratch{{ " + layer->group_bytes" if stages }};

    for (int32_t part = 0; part < layer->parts; part++) {
        int8_t *results = output;
        int32_t waiting = 0; /* pixels whose patches are in the scratch */
        for (int32_t y = first_row; y < end_row; y++) {
            const taps_t down = taps_inside(&layer->window.rows, y);
            const int32_t row = (down.position - top){{ " * columns->input * layer->input_channels + part * layer->column_bytes" if not lists_rows }};

            for (int32_t x = 0, pixels; x < width; x += pixels) {
                pixels = width - x < layer->tile_pixels - waiting ? width - x : layer->tile_pixels - waiting;
                const int32_t cells = (pixels - 1) * layer->cells_per_pixel + layer->cells_per_patch;
                int8_t *const target = patches + waiting * layer->cell_bytes;
                const int is_padded = down.count < taps || (layer->has_whole_rows && results != output);
                if (down.count < taps) {
                    helium_fill(target, layer->zero_point, cells * layer->cell_bytes);
                }
                for (int32_t piece = 0; piece < layer->pieces && down.count > 0; piece++) {
                    {{ name }}_windows(layer, target + (piece * taps + down.first) * run_bytes, input + row,{{ " part * layer->column_bytes," if lists_rows }}
                                        x * columns->stride - columns->padding + piece * columns->dilation, down.count, cells, is_padded);
                }

                waiting += pixels;
                if (waiting == layer->tile_pixels || layer->cells_per_patch > 1 || (x + pixels == width && y + 1 == end_row)) {
                    {{ calling.multiply("patches", "results", "layer->groups + part * layer->part_bytes", "waiting", "skip + (results - output)") | indent(20) }}
                    results += waiting * layer->output_channels;
                    waiting = 0;
                }
            }
        }
    }
}
