/* Where the windows of a convolution lie in its input. */
typedef struct {
    window_t window;
    const int8_t *padding; /* zero points, for one row of a window */
    int32_t channels;
    uint32_t inside_rows, inside_columns; /* a corner from 0 up to these has whole rows of the input */
} patch_source_t;

/* The window that comes next: its corner in the input, and how many more its output row has. */
typedef struct {
    const void *input; /* a block, or a list of rows */
    int32_t top; /* the row that `input` points at */
    int32_t y, x, left_in_row;
} patch_cursor_t;

static inline patch_cursor_t first_patch(const patch_source_t *patches, const void *input, int32_t first_row)
{
    const window_t *const window = &patches->window;
    const patch_cursor_t cursor = {input, first_input_row(window, first_row),
        first_row * window->rows.stride - window->rows.padding, -window->columns.padding, window->output_width - 1};
    return cursor;
}

static inline void advance_patch(const window_t *window, patch_cursor_t *cursor)
{
    if (cursor->left_in_row-- > 0) {
        cursor->x += window->columns.stride;
    } else {
        cursor->y += window->rows.stride;
        cursor->x = -window->columns.padding;
        cursor->left_in_row = window->output_width - 1;
    }
}
