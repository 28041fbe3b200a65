{# Part of plain/weighted/templates/multiply_in_place.c, whose C is the twin. #}
{% import "lowering/kernels/support/templates/assembly.jinja" as common %}
{% set is_float = value.kind == "f" %}
#if USE_HELIUM{{ "_FLOAT" if is_float }}
{% call common.function(name ~ "_add", parameters) %}
push {r4, r5, lr}
{{ "ldr r5, [sp, #12]" if is_float else "ldrd r4, r5, [sp, #12]" }}
vpush {d8-d11}
{% for sum in range(lanes // 4) %}
vldrw.u32 q{{ sum }}, [r5, #{{ 16 * sum }}]
{% endfor %}
dls lr, r2
1: @ each row
{{ "ldr r12, [r0], #4" if is_float else "ldrsb r12, [r0], #1" }}
{% for sum in range(lanes // 4) %}
{{ "vldrw.u32" if is_float else "vldrb.s32" }} q{{ 4 + sum % 2 }}, [r1, #{{ 4 * value.itemsize * sum }}]
{{ "sub r12, r12, r4" if loop.first and not is_float }}
{{ "vfma.f32" if is_float else "vmla.s32" }} q{{ sum }}, q{{ 4 + sum % 2 }}, r12
{% endfor %}
add r1, r1, r3{{ ", lsl #2" if is_float }}
le lr, 1b
{% for sum in range(lanes // 4) %}
vstrw.32 q{{ sum }}, [r5, #{{ 16 * sum }}]
{% endfor %}
vpop {d8-d11}
pop {r4, r5, pc}
{% endcall %}

