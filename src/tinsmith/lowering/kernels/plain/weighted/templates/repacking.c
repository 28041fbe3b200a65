{% set T, V = value | c_type, blocks.column | c_type %}
{% set whole, rest = blocks.depth // blocks.step, blocks.depth % blocks.step %}
{% set along = "" if is_contiguous else " * step" %}
{% set on_ring, is_listed = ring_axis is not none, ring_axis == "depth" %}
{% macro weight_at(index) %}
{{ "((const %s *)(const void *)from[%s])[step]" % (T, index) if is_listed else "from[(%s)%s]" % (index, along) }}
{%- endmacro %}
{% macro pack(count) %}
{% if blocks.order == blocks.order | sort %}
{% if is_quick and count == blocks.step %}
UNROLL(1) /* so that it becomes vector instructions */
{% endif %}
for (int32_t i = 0; i < {{ blocks.step }}; i++) {
    const {{ T }} weight = {{ "i < %d ? " % count if count < blocks.step }}{{ weight_at("at + i") }}{{ " : 0" if count < blocks.step }};
    to[i] = weight;
{% if is_biased %}
    total += weight;
{% endif %}
}
{% else %}
{% for i in blocks.order %}
{{ "total += " if is_biased }}to[{{ loop.index0 }}] = {{ weight_at("at + %d" % i) if i < count else 0 }};
{% endfor %}
{% endif %}
{% endmacro %}
typedef struct {
    {{ matrix.routine.name }}_t matrix;
    const int32_t *starts; /* for each product, in its two matrices */
    int32_t count, rows;
    int32_t width; /* the columns of the second matrix that are packed at once */
    int32_t row_step, value_step, column_step, weight_step, zero_point;
{% if on_ring %}
    tap_rows_t taps;
{% endif %}
{% if is_listed %}
    int32_t list_offset;
{% endif %}
} {{ name }}_t;

/* Puts one column into its block{{ ", and returns its sum" if is_biased }}.{{ " It lies `step` values into each of the listed rows." if is_listed }} */
static inline {{ "int32_t" if is_biased else "void" }} {{ name }}_pack({{ T }} *restrict to, const {{ "int8_t *const" if is_listed else T }} *restrict from, int32_t step)
{
    int32_t at = 0{{ ", total = 0" if is_biased }};
    (void)step;
{% if whole %}
    UNROLL({{ 4 if blocks.step == 1 else 1 }})
    for (; at < {{ whole * blocks.step }}; at += {{ blocks.step }}, to += {{ blocks.filters * blocks.step }}) {
{{ pack(blocks.step) | indent(8, first=true) -}}
    }
{% endif %}
{% if rest %}
{{ pack(rest) | indent(4, first=true) -}}
{% endif %}
{% if is_biased %}
    return total;
{% endif %}
}

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ "const void *frames, const void *ring, " if on_ring }}const {{ T }} *first_matrices,{{ " const %s *second_matrices," % T if not on_ring }}
    {{ T }} *output, int32_t first_row, int32_t end_row, void *scratch)
{
    {{ matrix.routine.name }}_t matrix = layer->matrix;
    const int32_t columns = matrix.count, rows = layer->rows;
    {{ T }} *const packed = ({{ T }} *)scratch;
{% if is_biased or copies %}
    void *const rest = packed + layer->width * {{ blocks.padded_depth }};
{% endif %}
{% if is_biased %}
    int32_t *const biases = (int32_t *)rest;
    matrix.scaling.bias = biases;
{% endif %}
{% if copies %}
    {{ V }} *const copies = ({{ V }} *){{ "(void *)(biases + layer->width)" if is_biased else "rest" }};
{% endif %}
{% if is_listed %}
    const int8_t *const *const list = list_taps(&layer->taps, ring, frames, 0, 0, (char *)scratch + layer->list_offset);
{% elif on_ring %}
    const tap_rows_t taps = layer->taps;
    const int32_t position = ring_position(ring, taps.rows);
{% endif %}
    matrix.weights = packed;
    (void)first_row, (void)end_row;

    for (int32_t pass = 0; pass < layer->count; pass++, output += rows * columns) {
        const {{ T }} *const x = first_matrices + layer->starts[2 * pass];
        const int32_t start = layer->starts[2 * pass + 1];
        for (int32_t first = 0; first < columns; first += layer->width) {
            matrix.count = columns - first < layer->width ? columns - first : layer->width;
{% if on_ring and not is_listed %}
            const int8_t *line = NULL;
            int32_t together = 0; /* the columns that follow the last one in memory */
{% endif %}
            UNROLL(1)
            for (uint32_t i = 0; i < (uint32_t)matrix.count; i++) {
                {{ T }} *const to = packed + (i / {{ blocks.filters }} * {{ blocks.filters * blocks.padded_depth }} + i % {{ blocks.filters }} * {{ blocks.step }});
{% if is_listed %}
{% set column = "list, start + (first + (int32_t)i) * layer->column_step" %}
{% elif on_ring %}
{% set column = "(const %s *)(const void *)line + start, layer->weight_step" % T %}
                if (together-- > 0) {
                    line += taps.row_bytes;
                } else {
                    const int32_t row = taps.first + (first + (int32_t)i) * taps.step;
                    line = window_row(ring, taps.rows, taps.row_bytes, position, frames, taps.first_frame, row);
                    together = taps.step == 1 ? rows_together(taps.rows, position, row, matrix.count) - 1 : 0;
                }
{% else %}
{% set column = "second_matrices + start + (first + (int32_t)i) * layer->column_step, layer->weight_step" %}
{% endif %}
                {{ "const int32_t total = " if is_biased }}{{ name }}_pack(to, {{ column }});
{% if is_biased %}
                biases[i] = -layer->zero_point * (total{{ " - %d * matrix.weight_zero_point" % blocks.depth if matrix.weight_zero_point }});
{% endif %}
            }
            UNROLL(1)
            for (int32_t row = 0; row < rows; row += {{ matrix.pixels }}) {
                const int32_t pixels = rows - row < {{ matrix.pixels }} ? rows - row : {{ matrix.pixels }};
                const {{ V }} *values[{{ matrix.pixels }}];
{% if copies %}
                UNROLL(1)
                for (int32_t pixel = 0; pixel < pixels; pixel++) {
                    const {{ T }} *const from = x + (row + pixel) * layer->row_step;
                    {{ V }} *const to = copies + pixel * {{ blocks.column_bytes // blocks.column.itemsize }};
                    const int32_t step = layer->value_step;
                    UNROLL(4)
                    for (int32_t i = 0; i < {{ blocks.depth }}; i++) {
                        to[i] = from[i * step];
                    }
                    values[pixel] = to;
                }
{% else %}
                values[0] = x + row * layer->row_step;
{% if matrix.pixels > 1 %}
                values[1] = values[0] + layer->row_step;
{% endif %}
{% endif %}
                {{ matrix.routine.name }}(&matrix, values, pixels, output + (row * columns + first));
            }
        }
    }
}
