{% import "cpu/kernels/dsp/templates/assembly.c" as assembly %}
{% import "cpu/kernels/dsp/templates/product_loop.c" as product_loop %}
{% set places = ["[r1], #1", "[r1, r2]", "[r1, r2, lsl #1]"] %}
/* All outputs of {{ block.pixels }} of {{ block.lanes }} columns. A weight word as it stands gives 256 * first sum + second
 * sum, so only the second filter's weights need unpacking. A record ends with a multiplier and an
 * addend for each filter, and a word of bytes: two shifts, and whether another record follows. */
#if USE_DSP
{% call assembly.function(name, ["const products_t *products", "const %s *columns" | format(block.column_type), "int8_t *output"]) %}
push {r4-r11, lr}
mov r3, r2
ldm r0, {r0, r4, r5}
add r2, r1, r5
push {r1-r4}
1:
{{ product_loop.sums(block) }}
ldm r0!, {r3-r7}
ldrd r1, r2, [sp, #8]
@ The first filter, 256 times its sum.
{% for pixel in range(block.pixels) | reverse %}
{% set sum = block.first_sums[pixel] %}
{{ "subs" if block.negative_step else "sub" }} {{ sum }}, {{ sum }}, {{ block.second_sums[pixel] }}
{{ assembly.finish(sum, "r3", "r4", "r7", block.negative_step) }}
strb {{ sum }}, {{ places[pixel] }}
{% endfor %}
@ The second, unless an odd number of filters has just ended.
lsrs r7, r7, #8
beq 4f
{% for pixel in range(block.pixels) | reverse %}
{% set sum = block.second_sums[pixel] %}
{{ "lsls" if block.negative_step else "lsl" }} {{ sum }}, {{ sum }}, #8
{{ assembly.finish(sum, "r5", "r6", "r7", block.negative_step) }}
strb {{ sum }}, {{ places[pixel] }}
{% endfor %}
str r1, [sp, #8]
ldrd r1, r2, [sp]
lsrs r7, r7, #8
bne 1b
4:
add sp, #16
pop {r4-r11, pc}
{% endcall %}

#else
static void {{ name }}(const products_t *products, const {{ block.column_type }} *columns, int8_t *output)
{
    const int32_t words = products->column_bytes / {{ block.bytes_per_word }};
    for (const uint32_t *record = products->records;; record += words + 7, output += 2) {
        const uint32_t *const scaling = record + 2 + words, shifts = scaling[4];
        for (int32_t pixel = 0; pixel < {{ block.pixels }}; pixel++) {
            int8_t *const results = output + pixel * products->output_stride;
            uint32_t both = record[0], second = record[1];
            for (int32_t i = 0; i < words; i++) {
                {{ product_loop.plain_values(block) }}
                const uint32_t weights = record[2 + i];
                both += (uint32_t)(values[0] * low_half(weights) + values[1] * high_half(weights));
                second += (uint32_t)(values[0] * (int8_t)weights + values[1] * (int8_t)(weights >> 16));
            }
            results[0] = finish(both - second, scaling[0], scaling[1], shifts, {{ block.negative_step }});
            if (shifts >> 8) {
                results[1] = finish(second << 8, scaling[2], scaling[3], shifts >> 8, {{ block.negative_step }});
            }
        }
        if (shifts >> 16 == 0) {
            break;
        }
    }
}
#endif
