/* Numbers that no system call has. */
enum { START_COUNTING = 9000, PRINT_COUNT };
