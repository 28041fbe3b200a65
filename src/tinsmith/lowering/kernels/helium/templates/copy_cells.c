{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% import "lowering/kernels/helium/templates/assembly.jinja" as asm %}
{% set parameters = ["int8_t *target", read_from.parameter(lists_rows, name="source"), "int32_t cells", "int32_t rows"] + ["int32_t start"] * lists_rows %}
{% set is_short = run_bytes < 16 %}
{% set is_one_block = is_short and source_moves[0] <= 127 %}
/* Copies a run of {{ run_bytes }} bytes from each row into each cell. */
#if USE_HELIUM
{% call asm.function(name, parameters) %}
push {r4, lr}
{{ asm.mask(8, run_bytes, "r4") if is_short else "" }}
1: @ each row
{% if lists_rows %}
ldr r12, [r1], #4
ldr r4, [sp, #8]
add r12, r4
mov r4, r0
{% else %}
mov r4, r0
mov r12, r1
{% endif %}
dls lr, r2
2: @ each cell
{% if is_one_block %}
vpstt
{{ asm.access("vldrbt.u8", "q0", "r12", source_moves[0]) }}
{{ asm.access("vstrbt.8", "q0", "r4", target_moves[0]) }}
{% else %}
{% for move in source_moves %}
{{ asm.access("vldrb.u8", "q0", "r12", move, is_short) }}
{{ asm.access("vstrb.8", "q0", "r4", target_moves[loop.index0], is_short) }}
{% endfor %}
{% endif %}
le lr, 2b
{{ asm.advance("r0", run_bytes) }}
{{ asm.advance("r1", row_step) if not lists_rows }}
subs r3, r3, #1
bne 1b
pop {r4, pc}
{% endcall %}

#else
{{ asm.twin(name, parameters) }}
{
    for (int32_t row = 0; row < rows; row++) {
        helium_copy_runs(target + row * {{ run_bytes }}, {{ "source[row] + start" if lists_rows else "source + row * %d" % row_step }}, {{ run_bytes }}, cells, {{ target_moves | sum }}, {{ source_moves | sum }});
    }
}
#endif
