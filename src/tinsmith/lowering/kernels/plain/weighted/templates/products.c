{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% import "lowering/kernels/plain/weighted/templates/operands.jinja" as read %}
{% set T, W, S = form.value | c_type, form.weight | c_type, form.sum | c_type %}
{% set block = form.block_filters %}
{% set sum, source = ("sum_listed", "const int8_t *const *values, int32_t start") if lists_rows else ("sum", "const %s *values" % T) %}
{% set values = "values, start" if lists_rows else "values" %}
{% for pixels, count in ((2, block), (1, block), (1, 1)) %}
/* The sums of {{ pixels }} pixel{{ "s" * (pixels > 1) }} with {{ count }} filter{{ "s" * (count > 1) }}. */
KERNEL void {{ sum }}_{{ pixels }}x{{ count }}_{{ form.name }}(const filters_{{ form.name }}_t *filters, const walk_t *walk,
    {{ source }}, const {{ W }} *weights, {{ S }} *sums)
{
{{ read.zero_points(form, "filters->") -}}
{% for p in range(pixels) %}
    {{ S }} {% for f in range(count) %}sum{{ p }}{{ f }} = 0{{ ";" if loop.last else ", " }}{% endfor %}

{% endfor %}
    (void)filters;

    UNROLL(1)
    for (int32_t row = 0; row < walk->rows; row++) {
        UNROLL(1)
        for (int32_t run = 0; run < walk->runs; run++) {
            const {{ T }} *values0 = {{ read_from.row("values[row]", T) ~ " + (start" if lists_rows else "values + (row * walk->value_row_step" }} + run * walk->value_run_step);
            const {{ W }} *weights0 = weights + (row * walk->weight_row_step + run * walk->weight_run_step);
{% if pixels > 1 %}
            const {{ T }} *values1 = values0 + walk->pixel_step;
{% endif %}
{% for f in range(1, count) %}
            const {{ W }} *weights{{ f }} = weights{{ f - 1 }} + walk->filter_step;
{% endfor %}
{% if form.is_float %}
            UNROLL({{ 4 if count == 1 else 1 }})
{% endif %}
            for (int32_t i = 0; i < walk->length; i++) {
{% for p in range(pixels) %}
                const {{ read.factor_type(form) }} value{{ p }} = {{ read.value(form, "values%d[i]" % p) }};
{% endfor %}
{% for f in range(count) %}
                const {{ read.factor_type(form) }} weight{{ f }} = {{ read.weight(form, "weights%d[i]" % f) }};
{% for p in range(pixels) %}
                sum{{ p }}{{ f }} += {{ "(int64_t)" if form.sum.itemsize == 8 else "" }}value{{ p }} * weight{{ f }};
{% endfor %}
{% endfor %}
            }
        }
    }
{% for p in range(pixels) %}
   {% for f in range(count) %} sums[{{ p * count + f }}] = sum{{ p }}{{ f }};{% endfor %}

{% endfor %}
}

{% endfor %}
/* Writes channels `filter` up to `end` of one or two pixels. `weights` are those of filter 0. */
KERNEL void {{ name }}(const filters_{{ form.name }}_t *filters, const walk_t *walk, int32_t pixels,
    {{ source }}, const {{ W }} *weights, int32_t filter, int32_t end, {{ T }} *output)
{
    {{ T }} *const second = pixels > 1 ? output + filters->count : output;
    {{ S }} sums[{{ 2 * block }}];

    UNROLL(1)
    for (; filter + {{ block }} <= end; filter += {{ block }}) {
        if (pixels > 1) {
            {{ sum }}_2x{{ block }}_{{ form.name }}(filters, walk, {{ values }}, weights + filter * walk->filter_step, sums);
{% for f in range(block) %}
            second[filter + {{ f }}] = result_{{ form.name }}(filters, filter + {{ f }}, sums[{{ block + f }}]);
{% endfor %}
        } else {
            {{ sum }}_1x{{ block }}_{{ form.name }}(filters, walk, {{ values }}, weights + filter * walk->filter_step, sums);
        }
{% for f in range(block) %}
        output[filter + {{ f }}] = result_{{ form.name }}(filters, filter + {{ f }}, sums[{{ f }}]);
{% endfor %}
    }
    UNROLL(1)
    for (; filter < end; filter++) {
        UNROLL(1)
        for (int32_t pixel = 0; pixel < pixels; pixel++) {
            {{ sum }}_1x1_{{ form.name }}(filters, walk, {{ values }} + pixel * walk->pixel_step, weights + filter * walk->filter_step, sums);
            output[pixel * filters->count + filter] = result_{{ form.name }}(filters, filter, sums[0]);
        }
    }
}
