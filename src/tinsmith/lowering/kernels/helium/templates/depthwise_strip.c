{% import "lowering/kernels/support/templates/input.jinja" as read_from %}
{% import "lowering/kernels/helium/templates/assembly.jinja" as asm %}
{% import "lowering/kernels/helium/templates/ending.jinja" as end %}
{% import "lowering/kernels/helium/templates/pipeline.jinja" as pipeline %}
{% set parameters = (read_from.parameter(lists_rows), "int8_t *planes", "int8_t *output", "const int8_t *groups",
                     "int32_t row", "int32_t row_count", "int32_t rows", "int32_t quads") %}
{% set last_block = [channels - 16, 0] | max %}
{% set second_half = [channels, 16] | min - 8 %}
{# The stack frame starts with 16 bytes of padding. #}
{% set groups_left_at, channel_at, first_row_at, planes_at, group_at, row_at, rows_at, quads_at = 16, 20, 24, 100, 108, 148, 156, 160 %}
{% macro count_down(label, is_far) %}
{% if is_far %}
subs lr, lr, #1
bne {{ label }}
{% else %}
le lr, {{ label }}
{% endif %}
{% endmacro %}
/* Computes `rows` rows, in blocks of sixteen channels; the last may overlap the one before it.
 * A block is first put into planes of [column][{{ height }} rows], four rows at a time from `row` on. Rows
 * outside the first `row_count` are padding. Each filter of a group then has its own plane, whose
 * number follows the group. Its weights are 0 wherever a vector covers bytes outside the window. */
#if USE_HELIUM
{% call asm.function(name, parameters) %}
push {r0-r11, lr}
vpush {d8-d15}
sub sp, #32
ldr r2, [sp, #{{ row_at }}]
vmov.i8 q0, #{{ zero_point % 256 }}
{{ asm.constant("r4", row_bytes) }}
vstrw.32 q0, [sp]
{{ "mov r1, r0" if lists_rows else "mla r1, r2, r4, r0" }}
{{ asm.constant("r4", groups) }}
movs r5, #0
strd r4, r5, [sp, #{{ groups_left_at }}]
str r1, [sp, #{{ first_row_at }}]
{% if lists_rows %}
str r5, [sp, #{{ transposer.block_at }}]
{% endif %}
1: @ each block
@ r0: planes, r1 and r2: the next row and its number, r4 to r7: rows, r8 to r11: their steps
@ q4 to q7: the offsets of the even and the odd planes, for each eight channels
movs r4, #0
{{ asm.constant("r5", plane_bytes) }}
vidup.u32 q4, r4, #2
ldr r0, [sp, #{{ planes_at }}]
vmul.i32 q4, q4, r5
ldrd r2, r3, [sp, #{{ row_at }}]
vadd.i32 q5, q4, r5
{% if second_half > 0 %}
{{ asm.constant("r5", second_half * plane_bytes) }}
vadd.i32 q6, q4, r5
{% endif %}
{{ asm.advance("r0", left * height) }}
{{ "vadd.i32 q7, q5, r5" if second_half > 0 }}
{{ asm.mask(16, channels, "r4") if channels < 8 }}
{% if height > 4 %}
ldr r12, [sp, #{{ quads_at }}]
2: @ each four rows
{% endif %}
{{ pipeline.lines(transposer.start) }}
{% if transposer.column %}
{{ asm.constant("lr", transposer.columns) }}
3: @ each column
{{ pipeline.lines(transposer.column) }}
le lr, 3b
{% endif %}
{% if height > 4 %}
{{ asm.advance("r0", 4 - (transposer.columns * height if transposer.column else 0)) }}
subs r12, r12, #1
bne 2b
{% endif %}
@ r1: rows left, r3: groups left, r5: group, r7: output, r8 to r11: windows, q0: a window, q5: results
ldr r3, [sp, #{{ groups_left_at }}]
ldr r5, [sp, #{{ group_at }}]
{{ end.load_scalar(ending, "r12", "r5", 64 * vectors) }}
{% if groups > groups_per_block %}
{{ asm.constant("r0", groups_per_block) }}
subs r1, r3, r0
str r1, [sp, #{{ groups_left_at }}]
csel r3, r0, r3, gt
{% endif %}
{{ asm.mask(32, ending.lanes, "r0") if ending.lanes < 4 }}
4: @ each group
{% if staged_at is not none %}
ldr r0, [sp, #{{ group_at }}]
ldr r5, [sp, #{{ planes_at }}]
{{ asm.constant("r4", group_bytes) }}
{{ asm.advance("r5", staged_at) }}
add r6, r0, r4
str r6, [sp, #{{ group_at }}]
mov r2, r5
dlstp.8 lr, r4
7: @ copies the group out of slow flash
vldrb.u8 q0, [r0], #16
vstrb.8 q0, [r2], #16
letp lr, 7b
{% endif %}
ldr {{ "lr" if filter.last_of_row else "r1" }}, [sp, #{{ rows_at }}]
{{ pipeline.lines(filter.first) }}
{% if filter.last_of_row %}
b 6f
5: @ each row, while the sums of each pixel before become outputs
{{ pipeline.lines(filter.pixel) }}
6:
{% for _ in range(filter.width - 2) %}
{{ pipeline.lines(filter.pixel) }}
{% endfor %}
{{ pipeline.lines(filter.last_of_row) if filter.width > 1 }}
{{ count_down("5b", vectors > 32) }}
{% else %}
{{ asm.constant("lr", filter.width - 1) }}
5: @ each pixel, while the sums of the one before become outputs
{{ pipeline.lines(filter.pixel) }}
{{ count_down("5b", vectors > 32) }}
{% for lane in range(4) %}
{{ asm.advance("r%d" % (8 + lane), row_step - filter.width * step) }}
{% endfor %}
{{ asm.constant("lr", filter.width) }}
subs r1, r1, #1
bne 5b
{% endif %}
{{ pipeline.lines(filter.last) }}
subs r3, r3, #1
bne 4b
{% if groups > groups_per_block %}
ldrd r0, r2, [sp, #{{ groups_left_at }}]
ldr r1, [sp, #{{ first_row_at }}]
{{ asm.constant("r3", last_block) }}
adds r2, r2, #16
{{ "str r5, [sp, #%d]" % group_at if staged_at is none }}
str r2, [sp, #{{ channel_at }}]
cmp r2, r3
csel r2, r2, r3, lo
{{ "str r2, [sp, #%d]" % transposer.block_at if lists_rows else "add r1, r2" }}
cmp r0, #0
bgt 1b
{% endif %}
add sp, #32
vpop {d8-d15}
add sp, #16
pop {r4-r11, pc}
{% endcall %}

#else
{% include "lowering/kernels/helium/templates/depthwise_twin.c" %}
#endif
