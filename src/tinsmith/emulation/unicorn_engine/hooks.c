/* Unicorn callbacks that are too frequent for Python. */
#include <stdint.h>

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED
#endif

typedef struct {
    uint32_t size, instructions;
} block_t;

typedef struct {
    uint64_t instructions, limit;
    uint64_t code_address, code_size;
    const uint8_t *code;
    block_t *blocks; /* one for each halfword of code */
    int (*stop)(void *engine);
} counter_t;

static uint32_t thumb_instructions(const uint8_t *code, uint32_t size)
{
    uint32_t count = 0;
    for (uint32_t offset = 0; offset < size; count++) {
        offset += code[offset + 1] >= 0xE8 ? 4 : 2;
    }
    return count;
}

/* Counting by block also counts the instructions that an IT block skips, as a CPU issues them. */
EXPORTED void count_block(void *engine, uint64_t address, uint32_t size, counter_t *counter)
{
    const uint64_t offset = address - counter->code_address;
    if (offset < counter->code_size && size <= counter->code_size - offset) {
        block_t *const block = &counter->blocks[offset / 2];
        if (block->size != size) {
            block->size = size;
            block->instructions = thumb_instructions(counter->code + offset, size);
        }
        counter->instructions += block->instructions;
    }
    if (counter->instructions > counter->limit) {
        counter->stop(engine);
    }
}

typedef struct {
    uint64_t address, size;
    uint8_t *written, *dirty;
    uint8_t is_cached;
} watched_t;

EXPORTED void note_write(void *engine, int type, uint64_t address, int size, int64_t value,
                         watched_t *watched)
{
    (void)engine, (void)type, (void)value;
    for (uint64_t at = address - watched->address; size > 0 && at < watched->size; size--, at++) {
        watched->written[at] = !watched->is_cached;
        watched->dirty[at] = watched->is_cached;
    }
}
