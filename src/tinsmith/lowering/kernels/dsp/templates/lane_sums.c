{# Part of plain/weighted/templates/lane_sums.c, whose C is the twin. #}
{% import "lowering/kernels/support/templates/assembly.jinja" as common %}
#if USE_DSP{{ " && defined(__ARM_FEATURE_UNALIGNED)" if unrolled.channels % 4 else "" }}
{% call common.function(name, parameters) %}
@ r0: values, r1: weights, r2: rows left, r4 to r7: sums, r12: columns, lr: the channel
push {r4-r11, lr}
ldr r12, [r2]
{% if lists_rows %}
ldr r5, [r2, #8]
{% endif %}
ldrd r4, r2, [r2, #20]
mov lr, #0
{% if lists_rows %}
add r0, r0, r2, lsl #2 @ the rows are counted up to 0, from the list's end
rsb r2, r2, #0
{% endif %}
push {r0-r2, r4{{ ", r5" if lists_rows }}}
1: @ each four channels
{% for sum in range(4, 8) %}
movs r{{ sum }}, #0
{% endfor %}
{% if not unrolled.fewest_columns %}
cmp r12, #0
beq 4f
{% endif %}
{{ unrolled.row() | join("\n") }}
4:
stm r3!, {r4-r7}
ldm sp, {r0-r2, r4}
add lr, lr, #4
{{ "add r0, r0, lr, lsl #1" if not lists_rows }}
add r1, r1, lr
cmp lr, r4
bne 1b
add sp, sp, #{{ 20 if lists_rows else 16 }}
pop {r4-r11, pc}
{% endcall %}

