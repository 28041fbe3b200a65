{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% set pixels = 2 * pairs %}
/* A convolution on tiles of {{ pixels }} pixels, {{ filters }} filters at a time. A word holds a value of each of two
 * pixels, so one multiply gives two products. Two products and 0x7F00 lie between 0 and 65535, so
 * after two steps the halves have not run into each other. `high` then sums the upper halves and
 * `both` the whole words, and the sum of the lower halves is what the two differ by. */
typedef paired_layer_t {{ name }}_t;

/* The filters from `filter` up to `end`. A short tile repeats its last pixel. */
KERNEL void {{ name }}_tile(const paired_layer_t *layer, const uint32_t *tile, int8_t *output,
    int32_t last_pixel, int32_t filter, int32_t end)
{
    const int8_t *weights = layer->weights + filter * layer->depth;
    const int32_t *scales = layer->scales + filter * SCALE_WORDS;
    const uint32_t *const tile_end = tile + {{ pairs }} * layer->depth;
{% for p in range(1, pixels) %}
    const int32_t at_{{ p }} = (last_pixel < {{ p }} ? last_pixel : {{ p }}) * layer->count;
{% endfor %}

    for (;; scales += {{ filters }} * SCALE_WORDS, filter += {{ filters }}) {
{% for f in range(filters) %}
        uint32_t {% for p in range(pairs) %}high_{{ f }}{{ p }} = {{ "high_%d0" % f if p else "(uint32_t)scales[%d * SCALE_WORDS + SCALE_BIAS]" % f }}, both_{{ f }}{{ p }} = high_{{ f }}0 + (high_{{ f }}0 << 16){{ ";" if loop.last else ", " }}{% endfor %}

{% endfor %}
        const uint32_t *column = tile;
        UNROLL(1)
        do {
            uint32_t {% for p in range(pairs) %}even_{{ p }}, odd_{{ p }}, {% endfor %}even, odd, products;
{% for step in range(2) %}
            {% for p in range(pairs) %}even_{{ p }} = column[{{ 2 * step * pairs + p }}], odd_{{ p }} = column[{{ (2 * step + 1) * pairs + p }}]{{ ";" if loop.last else ", " }}{% endfor %}

{% for f in range(filters) %}
            even = (uint32_t)weights[{{ 2 * (step * filters + f) }}], odd = (uint32_t)weights[{{ 2 * (step * filters + f) + 1 }}];
{% for p in range(pairs) %}
            products = even_{{ p }} * even + 0x7F007F00u + odd_{{ p }} * odd;
            both_{{ f }}{{ p }} += products, high_{{ f }}{{ p }} += products >> 16;
            DUE_NOW(both_{{ f }}{{ p }}, high_{{ f }}{{ p }});
{% endfor %}
{% endfor %}
{% endfor %}
            column += {{ 4 * pairs }}, weights += {{ 4 * filters }};
        } while (column != tile_end);

        const int32_t low = layer->output_min, high = layer->output_max;
        int8_t *const to = output + filter;
{% for f in range(filters) %}
        {
            const int32_t *const scale = scales + {{ f }} * SCALE_WORDS;
            const int32_t multiplier = scale[SCALE_MULTIPLIER], addend = scale[SCALE_ADDEND], shift = scale[SCALE_SHIFT];
{% for p in range(pixels) %}
{% set sum = "high_%d%d" % (f, p // 2) if p % 2 else "both_%d%d - (high_%d%d << 16)" % (f, p // 2, f, p // 2) %}
            to[{{ "at_%d + " % p if p }}{{ f }}] = (int8_t)clamp(scale_{{ rounding }}({{ sum }}, multiplier, addend, shift), low, high);
{% endfor %}
        }
        if (end - filter == {{ f + 1 }}) {
            return;
        }
{% endfor %}
    }
}

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows) }}, int8_t *output,
    int32_t first_row, int32_t end_row, void *scratch)
{
    const patch_source_t *const patches = &layer->patches;
    const int32_t {{ "channels = patches->channels, " if not lists_rows }}count = layer->count;
    const int32_t last = (end_row - first_row) * patches->window.output_width - 1;
    const int32_t tile_words = {{ pairs }} * layer->depth, batch = {{ pixels }} * layer->tiles;
    patch_cursor_t cursor = first_patch(patches, input, first_row);

    for (int32_t first = 0; first <= last; first += batch) {
        const int32_t end = first + batch <= last ? first + batch : last + 1;
        uint32_t *tile = (uint32_t *)scratch;
        for (int32_t pixel = first; pixel < end; pixel += {{ pixels }}, tile += tile_words) {
            UNROLL(1)
            for (int32_t pair = 0; pair < {{ pairs }}; pair++) {
                const int32_t one = pixel + 2 * pair < last ? pixel + 2 * pair : last;
{% if lists_rows %}
                {{ gather }}(patches, &cursor, last - one, tile + pair);
{% else %}
                if (layer->is_pointwise) {
                    {{ gather }}_run(input + one * channels, input + (one + (one < last)) * channels, tile + pair, channels);
                } else {
                    {{ gather }}(patches, &cursor, last - one, tile + pair);
                }
{% endif %}
            }
        }
        for (int32_t filter = 0; filter < count; filter += layer->span) {
            const int32_t end_filter = filter + layer->span < count ? filter + layer->span : count;
            tile = (uint32_t *)scratch;
            for (int32_t pixel = first; pixel < end; pixel += {{ pixels }}, tile += tile_words) {
                {{ name }}_tile(layer, tile, output + pixel * count, last - pixel, filter, end_filter);
            }
        }
    }
}
