/** Initialises a dtb_scheme, in C or C++. */
#define DTB_SCHEME(code_type, scale_type, scale_rule, batch, rows, columns, tensor_scale) \
    {sizeof(dtb_scheme), {batch, rows, columns}, code_type, scale_type, scale_rule, tensor_scale, 0, 0}

/** Scheme: a float scale for each row. */
#define DTB_SCHEME_BY_ROW(code_type) DTB_SCHEME(code_type, DTB_F32, DTB_SCALE_DEFAULT, 1, 1, 0, 0)

/** Scheme: a float scale for each `length` neighbours in a row. */
#define DTB_SCHEME_BY_GROUP(code_type, length) DTB_SCHEME(code_type, DTB_F32, DTB_SCALE_DEFAULT, 1, 1, length, 0)

/** Scheme: a float scale for each tile of `rows` x `columns`. */
#define DTB_SCHEME_BY_TILE(code_type, rows, columns) \
    DTB_SCHEME(code_type, DTB_F32, DTB_SCALE_DEFAULT, 1, rows, columns, 0)

/** Scheme: OCP's MXFP8, with e4m3fn codes. */
#define DTB_SCHEME_MXFP8 DTB_SCHEME(DTB_F8_E4M3FN, DTB_F8_E8M0, DTB_SCALE_DEFAULT, 1, 1, 32, 0)

/** Scheme: OCP's MXFP4. */
#define DTB_SCHEME_MXFP4 DTB_SCHEME(DTB_F4_E2M1, DTB_F8_E8M0, DTB_SCALE_DEFAULT, 1, 1, 32, 0)

/** Scheme: OCP's MXINT8. */
#define DTB_SCHEME_MXINT8 DTB_SCHEME(DTB_I8, DTB_F8_E8M0, DTB_SCALE_DEFAULT, 1, 1, 32, 0.015625f)

/** Scheme: NVFP4. The usual `tensor_scale` is the array's dtb_abs_max() over 2688. */
#define DTB_SCHEME_NVFP4(tensor_scale) \
    DTB_SCHEME(DTB_F4_E2M1, DTB_F8_E4M3FN, DTB_SCALE_DEFAULT, 1, 1, 16, tensor_scale)
