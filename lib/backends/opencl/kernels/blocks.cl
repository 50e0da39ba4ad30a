/* Convolution by work groups, for GPUs and for very deep sums.
 *
 * A group computes a block of pixels by channels. It takes the depth in stages, which its items
 * load together into local memory. The unit of depth is a quad: four input channels of one tap.
 * An item sums TILE_PIXELS pixels by four channels, over one of SPLITS shares of each stage, and
 * the shares are added at the end. So a layer with few outputs still has many items. */

#define GROUP_ITEMS (PIXEL_ITEMS * CHANNEL_ITEMS * SPLITS)
#define BLOCK_PIXELS (PIXEL_ITEMS * TILE_PIXELS)
#define STAGE_QUADS (SPLITS * SPLIT_QUADS)
#define STAGE_ROWS (STAGE_QUADS * QUAD_ROWS)
#define STAGE_PANELS (CHANNEL_ITEMS / 2)
#define INPUT_LOADS ((BLOCK_PIXELS * STAGE_QUADS + GROUP_ITEMS - 1) / GROUP_ITEMS)
#define WEIGHT_LOADS ((STAGE_ROWS * CHANNEL_ITEMS + GROUP_ITEMS - 1) / GROUP_ITEMS)

/* The odd sizes put what neighbouring items read into different banks. */
typedef union block_memory {
    struct {
        weight_row weights[STAGE_PANELS][STAGE_ROWS + 1][2];
        quad inputs[BLOCK_PIXELS][STAGE_QUADS + 1];
    } stage;
    sums shares[SPLITS][BLOCK_PIXELS * CHANNEL_ITEMS];
} block_memory;

/* A quad's place in the depth, or a distance along it. */
typedef struct position {
    int tap_y, tap_x, channel;
} position;

/* What an item needs to load its part of each stage, and that part on its way. */
typedef struct loader {
    dnn_cl_conv conv;
    dnn_cl_operand image;
    global const uchar *pixels, *padding;
    global const ulong *row_offsets;
    global const stored_row *panels;
    int y[INPUT_LOADS], x[INPUT_LOADS];
    position at, step;
    int first_panel, row, depth_rows;
    bool has_aligned_quads;
    stored_quad inputs[INPUT_LOADS];
    stored_row weights[WEIGHT_LOADS];
} loader;

static position position_of(const dnn_cl_conv *conv, uint quad_index)
{
    uint tap_quads = conv->tap_inputs / 4;
    uint tap = quad_index / tap_quads;
    position found = {tap / conv->x.size, tap % conv->x.size, quad_index % tap_quads * 4};
    return found;
}

static void advance(loader *self)
{
    position *at = &self->at;
    at->channel += self->step.channel;
    bool ends_tap = at->channel >= self->conv.tap_inputs;
    at->channel -= ends_tap ? self->conv.tap_inputs : 0;
    at->tap_x += self->step.tap_x + ends_tap;
    bool ends_row = at->tap_x >= self->conv.x.size;
    at->tap_x -= ends_row ? self->conv.x.size : 0;
    at->tap_y += self->step.tap_y + ends_row;
    self->row += STAGE_ROWS;
}

/* Places past the last pixel repeat it. */
static void start_loader(loader *self, const step_data *data, int first_pixel, int last_pixel)
{
    global const dnn_cl_layer *op = data->op;
    uint item = get_local_id(0);
    int group = get_group_id(2);
    self->conv = *parameters(op);
    self->image = op->inputs[0];
    self->pixels = data->inputs[0] + group * self->conv.group_inputs * sizeof(ELEMENT);
    self->padding = TABLE(uchar, op, self->conv.padding);
    self->row_offsets = TABLE(ulong, op, self->image.row_offsets);
    self->depth_rows =
        self->conv.y.size * self->conv.x.size * (self->conv.tap_inputs / 4) * QUAD_ROWS;
    self->panels = TABLE(stored_row, op, self->conv.weights) +
                   (size_t)group * self->conv.group_panels * self->depth_rows * 2;
    self->first_panel = get_group_id(1) * STAGE_PANELS;
    self->row = 0;
    self->has_aligned_quads =
        self->image.alignment >= sizeof(stored_quad) && self->conv.group_inputs % 4 == 0;
    self->at = position_of(&self->conv, item % STAGE_QUADS);
    self->step = position_of(&self->conv, STAGE_QUADS);
    UNROLLED_FOR(load, INPUT_LOADS) {
        uint pixel =
            min(first_pixel + (int)((load * GROUP_ITEMS + item) / STAGE_QUADS), last_pixel);
        self->y[load] = pixel / op->output.width;
        self->x[load] = pixel % op->output.width;
    }
}

static global const uchar *input_place(const loader *self, int load)
{
    int y = source_position(self->conv.y, IS_TRANSPOSED, self->y[load], self->at.tap_y);
    int x = source_position(self->conv.x, IS_TRANSPOSED, self->x[load], self->at.tap_x);
    bool is_inside = is_within(y, self->image.rows) & is_within(x, self->image.width) &
                     (self->at.tap_y < self->conv.y.size);
    global const uchar *row = self->pixels + self->row_offsets[is_inside ? y : 0];
    uint offset = (uint)x * self->image.pixel_bytes + self->at.channel * (uint)sizeof(ELEMENT);
    return is_inside ? row + offset : self->padding;
}

/* Nothing here waits for a value, so the loads go on while the stage before is multiplied. */
static void load_stage(loader *self)
{
    UNROLLED_FOR(load, WEIGHT_LOADS) {
        uint index = load * GROUP_ITEMS + get_local_id(0);
        int row = self->row + index / 2 % STAGE_ROWS;
        int panel =
            min(self->first_panel + (int)(index / 2 / STAGE_ROWS), self->conv.group_panels - 1);
        global const stored_row *from =
            self->panels + ((size_t)panel * self->depth_rows + row) * 2 + index % 2;
        self->weights[load] =
            *(row < self->depth_rows ? from : (global const stored_row *)self->padding);
    }
    if (self->has_aligned_quads) {
        UNROLLED_FOR(load, INPUT_LOADS)
            self->inputs[load] = *(global const stored_quad *)input_place(self, load);
    } else {
        UNROLLED_FOR(load, INPUT_LOADS)
            self->inputs[load] = gather_quad(input_place(self, load), self->padding,
                                             self->conv.group_inputs - self->at.channel);
    }
    advance(self);
}

static void share_stage(const loader *self, local block_memory *memory)
{
    UNROLLED_FOR(load, WEIGHT_LOADS) {
        uint index = load * GROUP_ITEMS + get_local_id(0);
        if (index < STAGE_ROWS * CHANNEL_ITEMS)
            memory->stage.weights[index / 2 / STAGE_ROWS][index / 2 % STAGE_ROWS][index % 2] =
                unpack_row(self->weights[load]);
    }
    UNROLLED_FOR(load, INPUT_LOADS) {
        uint index = load * GROUP_ITEMS + get_local_id(0);
        if (index < BLOCK_PIXELS * STAGE_QUADS)
            memory->stage.inputs[index / STAGE_QUADS][index % STAGE_QUADS] =
                unpack_quad(&self->image, self->inputs[load]);
    }
}

typedef struct tile {
    uint pixel, vector, split; /* its pixels lie PIXEL_ITEMS apart */
    sums totals[TILE_PIXELS];
    sums excess; /* in each total, from the zero point */
} tile;

/* Four neighbours take two pixels by two vectors, since a GPU reads local memory faster where
 * neighbours want the same value. */
static void start_tile(tile *self)
{
    const uint pair = min(PIXEL_ITEMS, 2);
    uint item = get_local_id(0);
    self->vector = item % 2 + item / (2 * pair) % STAGE_PANELS * 2;
    self->pixel = item / 2 % pair + item / (pair * CHANNEL_ITEMS) % (PIXEL_ITEMS / pair) * pair;
    self->split = item / (PIXEL_ITEMS * CHANNEL_ITEMS);
    self->excess = 0;
    UNROLLED_FOR(pixel, TILE_PIXELS)
        self->totals[pixel] = 0;
}

static void multiply_stage(tile *self, local const block_memory *memory, quad zero)
{
    UNROLLED_FOR(turn, SPLIT_QUADS) {
        uint place = turn * SPLITS + self->split;
        weight_row rows[QUAD_ROWS];
        UNROLLED_FOR(row, QUAD_ROWS)
            rows[row] =
                memory->stage.weights[self->vector / 2][place * QUAD_ROWS + row][self->vector % 2];
        UNROLLED_FOR(pixel, TILE_PIXELS) {
            quad inputs = memory->stage.inputs[pixel * PIXEL_ITEMS + self->pixel][place];
            self->totals[pixel] = add_products(self->totals[pixel], inputs, rows);
        }
#ifdef DOTS
        self->excess = add_products(self->excess, zero, rows);
#endif
    }
}

static void finish_block(const step_data *data, local const block_memory *memory, int first_pixel,
                         int last_pixel)
{
    global const dnn_cl_layer *op = data->op;
    int outputs = parameters(op)->group_outputs;
    int channel = (get_group_id(1) * CHANNEL_ITEMS + get_local_id(0) % CHANNEL_ITEMS) * LANES;
    uint end = min(last_pixel + 1 - first_pixel, BLOCK_PIXELS) * CHANNEL_ITEMS;
    for (uint index = get_local_id(0); index < end && channel < outputs; index += GROUP_ITEMS) {
        sums total = 0;
        UNROLLED_FOR(split, SPLITS)
            total += memory->shares[split][index];
        uint pixel = first_pixel + index / CHANNEL_ITEMS;
        finish(data, pixel / op->output.width, pixel % op->output.width,
               get_group_id(2) * outputs + channel, outputs - channel, total);
    }
}

/* The axes count blocks of pixels, blocks of channels, and the convolution's groups. */
kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void run(STEP_ARGUMENTS)
{
    local block_memory memory;
    step_data data = STEP_DATA;
    int first_pixel = first_row * op->output.width + get_group_id(0) * BLOCK_PIXELS;
    int last_pixel = end_row * op->output.width - 1;
    if (first_pixel > last_pixel)
        return;
    loader next;
    tile own;
    start_loader(&next, &data, first_pixel, last_pixel);
    start_tile(&own);
    quad zero = unpack_quad(&next.image, *(global const stored_quad *)next.padding);
    load_stage(&next);
    for (int row = 0; row < next.depth_rows; row += STAGE_ROWS) {
        share_stage(&next, &memory);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (row + STAGE_ROWS < next.depth_rows)
            load_stage(&next);
        multiply_stage(&own, &memory, zero);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    UNROLLED_FOR(pixel, TILE_PIXELS)
        memory.shares[own.split][(pixel * PIXEL_ITEMS + own.pixel) * CHANNEL_ITEMS + own.vector] =
            own.totals[pixel] - own.excess;
    barrier(CLK_LOCAL_MEM_FENCE);
    finish_block(&data, &memory, first_pixel, last_pixel);
}
