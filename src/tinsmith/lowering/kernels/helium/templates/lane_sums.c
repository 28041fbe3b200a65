{# Part of plain/weighted/templates/lane_sums.c, whose C is the twin. #}
{% import "lowering/kernels/support/templates/assembly.jinja" as common %}
{% set vectors, value_shift = lanes // 4, value.itemsize // 2 %}
{% set weight_shift = weight.itemsize // 2 if multiplies else 0 %}
{% set is_interleaved = multiplies and not is_float %}
#if USE_HELIUM{{ "_FLOAT" if is_float }}
{% call common.function(name, parameters) %}
@ r4: values, r5: weights, r6 to r11: the walk, r12: rows left, from q0: sums
push {r4-r11, lr}
vpush {d8-d15}
ldm r2, {r6-r11}
{% if lists_rows %}
ldr r12, [r2, #24]
add r0, r0, r12, lsl #2 @ the rows are counted up to 0, from the list's end
{% endif %}
1: @ each block of channels
{% if operation == "compare" %}
{{ "mvn r12, #0x800000" if is_float else "movw r12, #0x8000\nsxth r12, r12" }} @ the lowest value
{% endif %}
{% for sum in range(vectors) %}
{{ "vdup.32 q%d, r12" % sum if operation == "compare" else "vmov.i32 q%d, #0" % sum }}
{% endfor %}
{{ "mov r4, r0" if not lists_rows }}
{{ "mov r5, r1" if multiplies }}
ldr r12, [r2, #24]
{% if lists_rows %}
rsb r12, r12, #0
{% endif %}
2: @ each row
{% if lists_rows %}
ldr r4, [r0, r12, lsl #2]
add r4, r4, r8, lsl #{{ value_shift }}
{% endif %}
wls lr, r6, 4f
3: @ each tap
{% if is_interleaved %}
{% for sum in range(0, vectors, 2) %}
vldrh.u16 q4, [r4, #{{ 8 * sum }}]
vldrb.s16 q5, [r5, #{{ 4 * sum }}]
vmullb.s16 q6, q4, q5
vadd.i32 q{{ sum }}, q{{ sum }}, q6
vmullt.s16 q7, q4, q5
vadd.i32 q{{ sum + 1 }}, q{{ sum + 1 }}, q7
{% endfor %}
{% else %}
{% for sum in range(vectors) %}
{% set loaded, weights = "q%d" % (4 + sum % 2), "q%d" % (6 + sum % 2) %}
{% if multiplies and weight_shift %}
vldrw.u32 {{ weights }}, [r5, #{{ 16 * sum }}]
{% elif multiplies %}
vldrb.s32 {{ weights }}, [r5, #{{ 4 * sum }}]
vcvt.f32.s32 {{ weights }}, {{ weights }}
{% endif %}
{{ "vldrw.u32" if is_float else "vldrh.s32" }} {{ loaded }}, [r4, #{{ 4 * value.itemsize * sum }}]
{% if multiplies %}
vfma.f32 q{{ sum }}, {{ loaded }}, {{ weights }}
{% elif operation == "add" %}
vadd.{{ "f32" if is_float else "i32" }} q{{ sum }}, q{{ sum }}, {{ loaded }}
{% else %}
{{ "vmaxnm.f32" if is_float else "vmax.s32" }} q{{ sum }}, q{{ sum }}, {{ loaded }}
{% endif %}
{% endfor %}
{% endif %}
add r4, r4, r7, lsl #{{ value_shift }}
{{ "add r5, r5, r9, lsl #%d" % weight_shift if multiplies }}
le lr, 3b
4:
{{ "add r4, r4, r8, lsl #%d" % value_shift if not lists_rows }}
{{ "add r5, r5, r10, lsl #%d" % weight_shift if multiplies }}
{{ "adds" if lists_rows else "subs" }} r12, r12, #1
bne 2b
{% for sum in range(0, vectors, 1 + is_interleaved) %}
{% if is_interleaved %}
vst20.32 {q{{ sum }}, q{{ sum + 1 }}}, [r3]
vst21.32 {q{{ sum }}, q{{ sum + 1 }}}, [r3]!
{% else %}
vstrw.32 q{{ sum }}, [r3], #16
{% endif %}
{% endfor %}
{{ "add r8, r8, #%d" % lanes if lists_rows else "adds r0, #%d" % (lanes * value.itemsize) }}
{{ "adds r1, #%d" % (lanes * weight.itemsize) if multiplies }}
subs r11, r11, #{{ lanes }}
bne 1b
vpop {d8-d15}
pop {r4-r11, pc}
{% endcall %}

