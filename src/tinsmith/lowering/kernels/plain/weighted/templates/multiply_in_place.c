{% set T, S, has_zero_points = value | c_type, sum | c_type, value.itemsize == 1 %}
{% set F, Y = "float" if value.kind == "f" else "int32_t", "uint8_t" if has_table else T %}
{% set is_along = depth is not none %}
{% set ending = "layer->table, " * has_table ~ "zero, " * has_zero_points ~ "sums + n" %}
{% macro row_at(index) %}
(const {{ Y }} *)(const void *)window_row(ring, taps.rows, taps.row_bytes, position, frames, taps.first_frame, {{ index }})
{%- endmacro %}
typedef struct {
    {{ declaration }}_t scaling;
    void (*scale)(const {{ declaration }}_t *scaling, const {{ S }} *sums, {{ T }} *output, int32_t first, int32_t count);
    const int32_t *starts; /* for each product, in its two matrices */
    int32_t count, rows, depth;
    int32_t step; /* in the second matrix, to the next {{ "column" if is_along else "row" }} */
{% if has_table %}
    const {{ T }} *table; /* what each byte of the second matrices stands for */
{% endif %}
{% if has_zero_points %}
    int32_t zero_point, weight_zero_point;
{% endif %}
{% if on_ring %}
    tap_rows_t taps;
{% endif %}
} {{ name }}_t;

/* Adds the products of a row with {{ lanes }} columns{{ "" if is_along else ", which lie side by side" }}. */
{% set matrix = ["const %s *const *columns" % Y] if is_along else ["const %s *y" % Y, "int32_t depth", "int32_t step"] %}
{% set parameters = ["const %s *x" % T] + matrix + ["const %s *table" % T] * has_table + ["int32_t zero"] * has_zero_points + ["%s *sums" % S] %}
{% if uses_helium %}
{% include "lowering/kernels/helium/templates/multiply_in_place.c" %}
#else
{% endif %}
KERNEL void {{ name }}_add({{ parameters | join(", ") }})
{
{% for k in range(lanes) %}
    {{ S }} sum{{ k }} = sums[{{ k }}];
{% if is_along %}
    const {{ Y }} *const y{{ k }} = columns[{{ k }}];
{% endif %}
{% endfor %}

    UNROLL({{ 4 if is_along else 2 }})
{% if is_along %}
    for (int32_t i = 0; i < {{ depth }}; i++) {
{% else %}
    for (int32_t i = 0, at = 0; i < depth; i++, at += step) {
        SETTLE(at); /* or clang would gather the columns into vectors, and at some depths from the wrong places */
{% endif %}
        const {{ F }} value = x[i]{{ " - zero" if has_zero_points }};
{% for k in range(lanes) %}
{% set stored = "y%d[i]" % k if is_along else "y[at + %d]" % k %}
        sum{{ k }} += {{ "(int64_t)" if sum.itemsize == 8 }}value * {{ "table[%s]" % stored if has_table else stored }};
{% endfor %}
    }
{% for k in range(lanes) %}
    sums[{{ k }}] = sum{{ k }};
{% endfor %}
}
{% if uses_helium %}
#endif
{% endif %}

/* A matrix product that reads its second matrices where they lie. */
KERNEL void {{ name }}(const {{ name }}_t *layer, {{ "const void *frames, const void *ring, " if on_ring }}const {{ T }} *first_matrices,{{ " const %s *second_matrices," % Y if not on_ring }}
    {{ T }} *output, int32_t first_row, int32_t end_row, void *scratch)
{
    const int32_t columns = layer->scaling.stride, depth = layer->depth{{ ", zero = layer->zero_point" if has_zero_points }};
    {{ S }} sums[{{ tile }}];
{% if on_ring %}
    const tap_rows_t taps = layer->taps;
    const int32_t position = ring_position(ring, taps.rows), step = taps.row_bytes / (int32_t)sizeof({{ Y }});
{% else %}
    const int32_t step = layer->step;
{% endif %}
    (void)first_row, (void)end_row, (void)scratch;

    for (int32_t pass = 0; pass < layer->count; pass++) {
        const {{ T }} *x = first_matrices + layer->starts[2 * pass];
        const int32_t start = layer->starts[2 * pass + 1];
        for (int32_t row = 0; row < layer->rows; row++, x += depth, output += columns) {
            {{ S }} bias = 0;
{% if has_zero_points %}
            UNROLL(1)
            for (int32_t i = layer->weight_zero_point ? depth : 0; i > 0; i--) {
                bias += zero - x[i - 1];
            }
            bias *= layer->weight_zero_point;
{% endif %}
{% if is_along %}
            const {{ Y }} *next = {{ "NULL" if on_ring else "second_matrices + start" }};
            int32_t together = {{ "0" if on_ring else "columns" }}; /* the columns from `next` on that are a step apart */
{% endif %}
            for (int32_t first = 0, count; first < columns; first += count) {
{% if is_along %}
                count = columns - first < {{ tile }} ? columns - first : {{ tile }};
{% else %}
                /* A last block that is not full starts early, and repeats some columns. */
                first = first < columns - {{ lanes }} ? first : columns - {{ lanes }};
                count = columns - first < {{ tile }} ? (columns - first) & ~{{ lanes - 1 }} : {{ tile }};
{% endif %}
                UNROLL(1)
                for (int32_t n = 0; n < count; n += {{ lanes }}) {
                    {% for k in range(lanes) %}sums[n + {{ k }}] = {% endfor %}bias;
{% if is_along %}
                    const {{ Y }} *block[{{ lanes }}];
                    if (together > {{ lanes }}) {
                        {% for k in range(lanes) %}block[{{ k }}] = next + {{ k }} * step, {% endfor %}next += {{ lanes }} * step;
                        together -= {{ lanes }};
                    } else {
                        /* A last block that is not full repeats a column. */
                        UNROLL(1)
                        for (int32_t k = 0; k < {{ lanes }}; k++) {
                            const int32_t column = first + (n + k < count ? n + k : n);
                            block[k] = {{ row_at("taps.first + column * taps.step") if on_ring else "second_matrices + column * step" }} + start;
                        }
{% if on_ring %}
                        const int32_t later = first + n + {{ lanes }};
                        if (taps.step == 1 && later < columns) {
                            next = {{ row_at("taps.first + later") }} + start;
                            together = rows_together(taps.rows, position, taps.first + later, columns - later);
                        }
{% endif %}
                    }
                    {{ name }}_add(x, block, {{ ending }});
{% elif on_ring %}
                    UNROLL(1)
                    for (int32_t done = 0, run; done < depth; done += run) {
                        run = rows_together(taps.rows, position, taps.first + done, depth - done);
                        {{ name }}_add(x + done, {{ row_at("taps.first + done") }} + (start + first + n),
                            run, step, {{ ending }});
                    }
{% else %}
                    {{ name }}_add(x, second_matrices + (start + first + n), depth, step, {{ ending }});
{% endif %}
                }
                layer->scale(&layer->scaling, sums, output + first, first, count);
            }
        }
    }
}
