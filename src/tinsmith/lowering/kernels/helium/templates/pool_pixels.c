{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% import "lowering/kernels/helium/templates/assembly.jinja" as asm %}
{% set parameters = [read_from.parameter(lists_rows, name="corner"), "int8_t *output", "int32_t pixels", "int32_t rows", "int32_t columns"] + ["int32_t start"] * lists_rows %}
{% set bits = 128 // lanes %}
{% set is_short = channels < lanes %}
{% macro take(pointer, move) %}
{{ asm.access("vldrb.s32" if averages else "vldrb.u8", "q1", pointer, move, is_short) }}
{{ "vadd.i32" if averages else "vmax.s8" }} q0, q0, q1
{% endmacro %}
/* The {{ "means" if averages else "largest values" }} of successive {{ "whole " if tap_moves else "" }}windows, {{ lanes }} channels at a time. */
#if USE_HELIUM
{% call asm.function(name, parameters) %}
@ r4: channel, r5: row, r6: tap, r7: rows left, r8: last channel to start at
ldr r12, [sp]
push {r4-r{{ 10 + lists_rows }}, lr}
{% if lists_rows %}
ldr r11, [sp, #40] @ where the window starts in each row
{% endif %}
{{ asm.constant("r8", [channels - lanes, 0] | max) }}
{{ asm.mask(bits, channels, "r4") if is_short else "" }}
{% if averages %}
mul r9, r3, r12
mov r4, #0x80000000
udiv r10, r4, r9
add r10, r10, #1
vdup.32 q3, r10 @ the reciprocal of twice the count
{% endif %}
1: @ each pixel
movs r4, #0
2: @ each vector of channels
vmov.i8 q0, #{{ 0 if averages else limits[0] % 256 }}
{{ "add r5, r11, r4" if lists_rows else "adds r5, r0, r4" }}
{% if tap_moves and lists_rows %}
{% for row in range(listed_rows) %}
ldr r6, [r0, #{{ 4 * row }}]
add r6, r5
{% for move in tap_moves %}
{{ take("r6", move) }}
{% endfor %}
{% endfor %}
{% elif tap_moves %}
{% for move in tap_moves %}
{{ take("r5", move) }}
{% endfor %}
{% else %}
mov r7, r3
3: @ each row
{% if lists_rows %}
subs r6, r3, r7
ldr r6, [r0, r6, lsl #2]
add r6, r5
{% else %}
mov r6, r5
{% endif %}
dls lr, r12
4: @ each column
{{ take("r6", channels) }}
le lr, 4b
{{ asm.advance("r5", row_bytes) if not lists_rows }}
subs r7, r7, #1
bne 3b
{% endif %}
{% if averages %}
vshr.s32 q2, q0, #31
vabs.s32 q0, q0
vadd.i32 q0, q0, q0
vadd.i32 q0, q0, r9
vmulh.u32 q0, q0, q3 @ halves round away from zero
veor q0, q0, q2
vsub.i32 q0, q0, q2
{% if limits[0] > -128 %}
vmov.i8 q1, #{{ limits[0] % 256 }}
vmax.s8 q0, q0, q1
{% endif %}
{% endif %}
{% if limits[1] < 127 %}
vmov.i8 q1, #{{ limits[1] % 256 }}
vmin.s8 q0, q0, q1
{% endif %}
adds r6, r1, r4
{{ asm.access("vstrb.%d" % bits, "q0", "r6", 0, is_short) }}
{% if channels > lanes %}
adds r4, r4, #{{ lanes }}
cmp r4, r8
ble 2b
{% if channels % lanes %}
@ The last vector overlaps the one before it.
sub r6, r4, #{{ lanes }}
mov r4, r8
cmp r6, r8
bne 2b
{% endif %}
{% endif %}
{{ asm.advance("r11" if lists_rows else "r0", pixel_step) }}
{{ asm.advance("r1", channels) }}
subs r2, r2, #1
bne 1b
pop {r4-r{{ 10 + lists_rows }}, pc}
{% endcall %}

#else
{{ asm.twin(name, parameters) }}
{
    for (int32_t pixel = 0; pixel < pixels; pixel++) {
        for (int32_t channel = 0; channel < {{ channels }}; channel++) {
            int32_t result = {{ "0" if averages else "INT8_MIN" }};
            for (int32_t row = 0; row < rows; row++) {
                for (int32_t column = 0; column < columns; column++) {
                    const int32_t value = corner{{ "[row]" if lists_rows }}[pixel * {{ pixel_step }} + {{ "start" if lists_rows else "row * %d" % row_bytes }} + column * {{ channels }} + channel];
                    result {{ "+= value" if averages else "= value > result ? value : result" }};
                }
            }
            *output++ = (int8_t)clamp({{ "rounded_mean(result, rows * columns)" if averages else "result" }}, {{ limits | join(", ") }});
        }
    }
}
#endif
