#include <stdio.h>
#include <stdlib.h>

typedef FILE *file_t;

static file_t open_file(const char *name, int for_writing)
{
    return fopen(name, for_writing ? "wb" : "rb");
}

static void read_file(file_t file, uint32_t position, void *data, uint32_t size)
{
    if (fseek(file, (long)position, SEEK_SET) != 0 || fread(data, 1, size, file) != size) {
        exit(1);
    }
}

static void write_file(file_t file, const void *data, uint32_t size)
{
    if (size > 0 && fwrite(data, 1, size, file) != size) {
        exit(1);
    }
}

/* The host gives no repeatable measure of instructions or stack. */
static void read_counters(counts_t *counts)
{
    counts->instructions = counts->cycles = 0;
}

static volatile uint32_t *paint_stack(void)
{
    return NULL;
}

static uint32_t stack_used(volatile uint32_t *top)
{
    (void)top;
    return 0;
}
