/* The arithmetic of blocks.cl: a quad of inputs times the weights of four output channels, which
 * take QUAD_ROWS vectors. The stored types are those in the device's buffers. */

typedef STORED_QUAD stored_quad;

/* For a quad that is not aligned, or that has only `count` channels. */
static stored_quad gather_quad(global const uchar *from, global const uchar *padding, int count)
{
    VECTOR(ELEMENT) lanes;
    lanes.x = ((global const ELEMENT *)from)[0];
    lanes.y = ((global const ELEMENT *)(count > 1 ? from : padding))[1];
    lanes.z = ((global const ELEMENT *)(count > 2 ? from : padding))[2];
    lanes.w = ((global const ELEMENT *)(count > 3 ? from : padding))[3];
    return JOIN(as_, STORED_QUAD)(lanes);
}

#ifdef DOTS

/* Bytes stay packed and signed, and keep their zero point. */
#define QUAD_ROWS 1
typedef uint quad;
typedef uint4 stored_row, weight_row;

static quad unpack_quad(const dnn_cl_operand *image, stored_quad stored)
{
    return image->type == DNN_INT8 ? stored : stored ^ 0x80808080;
}

static weight_row unpack_row(stored_row stored)
{
    return stored;
}

static int add_dot(int sum, uint a, uint b)
{
#if defined HAS_DP4A
    __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
#elif defined __opencl_c_integer_dot_product_input_4x8bit
    return sum + dot(as_char4(a), as_char4(b));
#else
    int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
    return sum + products.x + products.y + products.z + products.w;
#endif
}

static sums add_products(sums totals, quad inputs, const weight_row rows[QUAD_ROWS])
{
    return (sums)(add_dot(totals.x, inputs, rows[0].x), add_dot(totals.y, inputs, rows[0].y),
                  add_dot(totals.z, inputs, rows[0].z), add_dot(totals.w, inputs, rows[0].w));
}

#else

#define QUAD_ROWS 4
typedef VECTOR(WEIGHT) stored_row;

#ifdef INTEGERS
typedef ints quad, weight_row;

static quad unpack_quad(const dnn_cl_operand *image, stored_quad stored)
{
    return CENTRED(image, CONVERT(int)(VECTOR(JOIN(as_, ELEMENT))(stored)));
}

static weight_row unpack_row(stored_row stored)
{
    return CONVERT(int)(stored);
}
#else
typedef floats quad, weight_row;

static quad unpack_quad(const dnn_cl_operand *image, stored_quad stored)
{
    return stored;
}

static weight_row unpack_row(stored_row stored)
{
    return stored;
}
#endif

static sums add_products(sums totals, quad inputs, const weight_row rows[QUAD_ROWS])
{
#ifdef SUMS_IN_PARTS
    return totals + CONVERT(SUM)(inputs.x * rows[0] + inputs.y * rows[1] + inputs.z * rows[2] +
                                 inputs.w * rows[3]);
#else
    totals += (SUM)inputs.x * CONVERT(SUM)(rows[0]);
    totals += (SUM)inputs.y * CONVERT(SUM)(rows[1]);
    totals += (SUM)inputs.z * CONVERT(SUM)(rows[2]);
    totals += (SUM)inputs.w * CONVERT(SUM)(rows[3]);
    return totals;
#endif
}

#endif
