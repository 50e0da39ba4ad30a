// Computes one convolution from the files of dnn-emit --format rtl, one product a clock, and counts
// the outputs that differ from the golden ones. It takes 8-bit data in the default layout, and
// rounds halves to even. The parameters come from the manifest; see dnn-rtl(7).
module conv_bench;
    parameter INPUT = "", WEIGHTS = "", BIASES = "", MULTIPLIERS = "", SHIFTS = "", GOLDEN = "";
    parameter WORD_BITS = 8;
    parameter INPUTS = 1, IN_ROWS = 1, IN_COLUMNS = 1, IN_SIGNED = 1, IN_ZERO = 0;
    parameter OUTPUTS = 1, OUT_ROWS = 1, OUT_COLUMNS = 1, OUT_SIGNED = 1, OUT_ZERO = 0;
    parameter KERNEL_ROWS = 1, KERNEL_COLUMNS = 1, STRIDE = 1, PAD_TOP = 0, PAD_LEFT = 0;
    parameter LOW = -128, HIGH = 127;

    localparam BYTES = WORD_BITS / 8;
    localparam INTEGERS = WORD_BITS < 32 ? 1 : WORD_BITS / 32;
    localparam DEPTH = KERNEL_ROWS * KERNEL_COLUMNS * INPUTS;
    localparam RESULTS = OUT_ROWS * OUT_COLUMNS * OUTPUTS;

    reg [WORD_BITS-1:0] image[0:(IN_ROWS*IN_COLUMNS*INPUTS-1)/BYTES];
    reg [WORD_BITS-1:0] weights[0:(OUTPUTS*DEPTH-1)/BYTES];
    reg [WORD_BITS-1:0] shifts[0:(OUTPUTS-1)/BYTES];
    reg [WORD_BITS-1:0] golden[0:(RESULTS-1)/BYTES];
    reg [(WORD_BITS < 32 ? 32 : WORD_BITS)-1:0] biases[0:(OUTPUTS-1)/INTEGERS];
    reg [(WORD_BITS < 32 ? 32 : WORD_BITS)-1:0] multipliers[0:(OUTPUTS-1)/INTEGERS];

    initial begin
        $readmemh(INPUT, image);
        $readmemh(WEIGHTS, weights);
        $readmemh(BIASES, biases);
        $readmemh(MULTIPLIERS, multipliers);
        $readmemh(SHIFTS, shifts);
        $readmemh(GOLDEN, golden);
    end

    function integer level(input [WORD_BITS-1:0] word, input integer index, input is_signed);
        begin
            level = word[index%BYTES*8+:8];
            if (is_signed && level > 127) level = level - 256;
        end
    endfunction

    function integer requantize(input integer sum, input integer channel);
        reg signed [63:0] product;
        integer multiplier, shift;
        begin
            multiplier = multipliers[channel/INTEGERS][channel%INTEGERS*32+:32];
            shift = level(shifts[channel/BYTES], channel, 0);
            product = sum * multiplier;
            product = product + (64'd1 << (shift - 1)) - 1 + product[shift];
            product = (product >>> shift) + OUT_ZERO;
            requantize = product < LOW ? LOW : product > HIGH ? HIGH : product;
        end
    endfunction

    reg clock = 0;
    always #1 clock = !clock;

    integer result = 0, tap = 0, wrong = 0;
    integer sum, channel, row, column, pixel, weight;

    always @(posedge clock) begin
        channel = result % OUTPUTS;
        row = result / OUTPUTS / OUT_COLUMNS * STRIDE + tap / INPUTS / KERNEL_COLUMNS - PAD_TOP;
        column = result / OUTPUTS % OUT_COLUMNS * STRIDE + tap / INPUTS % KERNEL_COLUMNS - PAD_LEFT;
        pixel = (row * IN_COLUMNS + column) * INPUTS + tap % INPUTS;
        weight = channel * DEPTH + tap;
        if (tap == 0) sum = biases[channel/INTEGERS][channel%INTEGERS*32+:32];
        if (row >= 0 && row < IN_ROWS && column >= 0 && column < IN_COLUMNS)
            sum = sum + (level(image[pixel/BYTES], pixel, IN_SIGNED) - IN_ZERO)
                * level(weights[weight/BYTES], weight, 1);
        tap = (tap + 1) % DEPTH;
        if (tap == 0) begin
            // An unknown bit, as from a file that is too short, counts as wrong.
            if (^sum === 1'bx
                || requantize(sum, channel) !== level(golden[result/BYTES], result, OUT_SIGNED))
                wrong = wrong + 1;
            result = result + 1;
        end
        if (result == RESULTS) begin
            $display("%0d of %0d outputs are wrong", wrong, RESULTS);
            $finish;
        end
    end
endmodule
