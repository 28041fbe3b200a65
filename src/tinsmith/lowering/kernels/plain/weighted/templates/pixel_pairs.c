{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% set offset = 8 if has_nibbles else 128 %}
/* A convolution that multiplies two pixels at once. With an offset, inputs and weights are unsigned,
 * so a word can hold an input of each pixel and their products cannot run into each other. */
typedef struct {
    filters_t filters; /* [filter][depth], plus {{ offset }}{{ ", low nibble first" if has_nibbles }}; the bias allows for the inputs' 128 and zero point */
    window_t window;
    int32_t channels, input_zero_point, depth; /* a multiple of 4, filled up with zero bytes */
} {{ name }}_t;

/* Moves the column's last pixel to the high halves, and puts another in the low ones. Returns {{ offset }}
 * times its sum, which is what the weights' offset adds to every filter's. */
KERNEL uint32_t {{ name }}_push(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows) }}, const taps_t *down,
                           int32_t x, uint32_t *column)
{
    const window_axis_t *const rows = &layer->window.rows, *const columns = &layer->window.columns;
    const taps_t across = taps_inside(columns, x);
    const int32_t channels = layer->channels;
    const uint32_t padding = (uint32_t)(layer->input_zero_point + 128);
    uint32_t sum = 0;

    for (int32_t row = -down->first; row < rows->taps - down->first; row++) {
        const int32_t start = {{ "(down->position + row * rows->dilation) * columns->input + " if not lists_rows }}across.position;
        const int32_t count = row >= 0 && row < down->count ? across.count : 0;
        /* Taps that are neighbours in memory are read as one run. */
        const int32_t run_taps = columns->dilation == 1 ? count : 1;

        for (int32_t tap = -across.first; tap < columns->taps - across.first;) {
            if (tap >= 0 && tap < count) {
                const int8_t *values = input{{ "[down->position + row]" if lists_rows }} + (start + tap * columns->dilation) * channels;
                const uint32_t *const end = column + run_taps * channels;
                UNROLL(1)
                do {
                    const uint32_t value = (uint8_t)*values++ ^ 0x80u;
                    sum += value;
                    *column = *column << 16 | value;
                } while (++column != end);
                tap += run_taps;
            } else {
                const uint32_t *const end = column + channels;
                UNROLL(1)
                do {
                    *column = *column << 16 | padding;
                } while (++column != end);
                sum += padding * (uint32_t)channels;
                tap++;
            }
        }
    }
    return {{ offset }} * sum;
}

{% if has_nibbles %}
/* The products of so many values. Sixteen cannot overflow a half. */
HELPER uint32_t {{ name }}_run(const uint8_t *weights, const uint32_t *column, int32_t count)
{
    uint32_t products = 0;
    UNROLL(8)
    for (int32_t i = 0; i < count / 2; i++) {
        const uint32_t pair = weights[i];
        products += column[2 * i + 1] * (pair >> 4);
        SETTLE(products);
        products += column[2 * i] * (pair & 15);
        SETTLE(products);
    }
    return products;
}

/* The sums of products of the low halves, then of the high halves. */
KERNEL void {{ name }}_multiply(const uint8_t *weights, const uint32_t *column, const uint32_t *end,
    uint32_t sums[2])
{
    uint32_t both = 0;
    UNROLL(1)
    for (; (end - column) & 12; column += 4, weights += 2) {
        both += {{ name }}_run(weights, column, 4);
    }
    uint32_t high = both >> 16;
    UNROLL(1)
    for (; column != end; column += 16, weights += 8) {
        const uint32_t products = {{ name }}_run(weights, column, 16);
        both += products, high += products >> 16;
    }
    sums[0] = both - (high << 16);
    sums[1] = high;
}
{% else %}
static inline void {{ name }}_add(uint32_t *both, uint32_t *high, uint32_t products)
{
    uint32_t new_both = *both + products, new_high = *high + (products >> 16);
    SETTLE(new_both);
    SETTLE(new_high);
    *both = new_both, *high = new_high;
}

/* The sums of products of the low halves, then of the high halves. */
KERNEL void {{ name }}_multiply(const uint8_t *weights, const uint32_t *column, const uint32_t *end,
                          uint32_t sums[2])
{
    uint32_t both = 0, high = 0;
    if ((end - column) & 4) {
        UNROLL(4)
        for (int32_t i = 0; i < 4; i++) {
            {{ name }}_add(&both, &high, column[i] * weights[i]);
        }
        column += 4, weights += 4;
    }
    UNROLL(1)
    for (; column != end; column += 8, weights += 8) {
        UNROLL(8)
        for (int32_t i = 0; i < 8; i++) {
            {{ name }}_add(&both, &high, column[i] * weights[i]);
        }
    }
    sums[0] = both - (high << 16);
    sums[1] = high;
}
{% endif %}

KERNEL void {{ name }}(const {{ name }}_t *layer, {{ read_from.parameter(lists_rows) }}, int8_t *output,
                        int32_t first_row, int32_t end_row, void *scratch)
{
    const filters_t *const filters = &layer->filters;
    const int32_t top = first_input_row(&layer->window, first_row), width = layer->window.output_width;
    uint32_t *const column = (uint32_t *)scratch, excess[2] = {0, 0}, sums[2];
    int32_t waiting = 0;

    for (int32_t y = first_row; y < end_row; y++) {
        taps_t down = taps_inside(&layer->window.rows, y);
        down.position -= top;
        for (int32_t x = 0; x < width; x++) {
            excess[1] = excess[0];
            excess[0] = {{ name }}_push(layer, input, &down, x, column);
            if (++waiting < 2 && (x + 1 < width || y + 1 < end_row)) {
                continue;
            }
            const uint8_t *weights = (const uint8_t *)filters->weights;
            int8_t *const latest = output + (waiting - 1) * filters->count;
            for (int32_t filter = 0; filter < filters->count; filter++, weights += layer->depth{{ " >> 1" if has_nibbles }}) {
                {{ name }}_multiply(weights, column, column + layer->depth, sums);
                if (waiting == 2) {
                    output[filter] = filter_result(filters, filter, (int32_t)(sums[1] - excess[1]));
                }
                latest[filter] = filter_result(filters, filter, (int32_t)(sums[0] - excess[0]));
            }
            output = latest + filters->count;
            waiting = 0;
        }
    }
}
