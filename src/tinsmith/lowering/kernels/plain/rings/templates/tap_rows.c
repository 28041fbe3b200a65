typedef struct {
    int32_t rows, row_bytes;     /* of the ring */
    int32_t first_frame;         /* its row in the window */
    int32_t first, step, count;  /* the rows of the window that the first output reads */
} tap_rows_t;
