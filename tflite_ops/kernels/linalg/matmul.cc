// The ops that multiply matrices. Halves are multiplied and summed in float32, and
// narrow integers in 32 bits.
#include "kernels/linalg/gemm.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// The product of [rows, depth] and [depth, columns], either of which may be stored transposed.
Product Describe(TfLiteType type, size_t rows, size_t columns, size_t depth, bool transposes_a,
                 bool transposes_b, bool conjugates) {
  const size_t parts = IsComplex(type) ? 2 : 1;
  const auto factor = [&](size_t size, bool depth_is_last, bool transposed) -> Factor {
    return {nullptr, parts * (depth_is_last ? depth : 1), parts * (depth_is_last ? 1 : size),
            conjugates && transposed};
  };
  return {factor(rows, !transposes_a, transposes_a),
          factor(columns, transposes_b, transposes_b),
          rows,
          columns,
          depth,
          parts};
}

// Between integer types, which the elementwise Cast leaves to the stock runtime.
void CastIntegers(TfLiteType from, const char* source, TfLiteType to, char* target, size_t count) {
  const auto load = [&](auto input) {
    return ForType<kIntegers>(to, [&](auto output) {
      for (size_t k = 0; k < count; ++k) {
        Store(target + k * sizeof output,
              decltype(output)(Load<decltype(input)>(source + k * sizeof input)));
      }
      return true;
    });
  };
  ForType<kIntegers>(from, load);
}

// What the ops share: their inputs and output in the type that is computed on.
class Multiplier {
 protected:
  bool Mismatch(const Call& call) const {
    return call.Fail("shapes %s and %s cannot be multiplied", ShapeText(call.input(0)).text,
                     ShapeText(call.input(1)).text);
  }

  bool Begin(const Call& call) {
    type_ = Computed(call.output(0).type);
    if (TypeSize(type_) < 4) type_ = kTfLiteInt32;
    a_ = Widen(call, call.input(0), wide_a_);
    b_ = Widen(call, call.input(1), wide_b_);
    c_ = static_cast<char*>(call.WideOutput(type_, wide_c_));
    return a_ && b_ && c_ && call.Reserve(panels_, Gemm<double>::kPanelBytes, 1);
  }

  bool CastsIntegers(TfLiteType type) const {
    return type != type_ && IsAmong(type, kIntegers) && IsAmong(type_, kIntegers);
  }

  const char* Widen(const Call& call, const TfLiteTensor& x, Scratch& scratch) const {
    if (!CastsIntegers(x.type)) return static_cast<const char*>(call.Widen(x, type_, scratch));
    char* values = call.Reserve(scratch, ElementCount(x), TypeSize(type_));
    if (values) CastIntegers(x.type, Data(x), type_, values, ElementCount(x));
    return values;
  }

  bool Finish(const Call& call) const {
    const TfLiteTensor& y = call.output(0);
    if (!CastsIntegers(y.type)) return call.Narrow(type_, c_);
    return CastIntegers(type_, c_, y.type, Data(y), ElementCount(y)), true;
  }

  // Multiplies the matrices at these positions in the batches.
  void Multiply(Product product, size_t a_index, size_t b_index, size_t c_index) {
    const size_t bytes = TypeSize(type_), c_bytes = product.rows * product.columns * bytes;
    char* c = c_ + c_index * c_bytes;
    if (!product.depth) return void(memset(c, 0, c_bytes));
    product.a.data = a_ + a_index * product.rows * product.depth * bytes;
    product.b.data = b_ + b_index * product.columns * product.depth * bytes;
    const bool is_wide = bytes == product.parts * 8;
    // Integers are unsigned here, so that they wrap.
    const auto of_integers = is_wide ? Gemm<uint64_t>::Multiply : Gemm<uint32_t>::Multiply;
    const auto of_floats = is_wide ? Gemm<double>::Multiply : Gemm<float>::Multiply;
    (IsAmong(type_, kIntegers) ? of_integers : of_floats)(product, panels_.data(), c);
  }

  TfLiteType type_;
  const char *a_, *b_;
  char* c_;
  Scratch wide_a_, wide_b_, wide_c_, panels_;
};

struct BatchMultiplier : Multiplier {
  bool MultiplyAll(const Call& call, bool transposes_a, bool transposes_b, bool conjugates) {
    const TfLiteTensor &a = call.input(0), &b = call.input(1);
    // Counts axes from the end, with sizes of 1 before the first.
    const auto size = [](const TfLiteTensor& x, int back) -> size_t {
      return back <= Rank(x) ? Dim(x, Rank(x) - back) : 1;
    };
    const size_t depth = size(a, 1 + transposes_a);
    if (depth != size(b, 2 - transposes_b)) return Mismatch(call);
    const int rank = Greatest(Rank(a), Rank(b));
    Shape shape;
    for (int back = rank; back > 2; --back) {
      const size_t left = size(a, back), right = size(b, back);
      if (left != right && left != 1 && right != 1) return Mismatch(call);
      shape.Push(left == 1 ? right : left);
    }
    size_t rows = size(a, 2 - transposes_a), batches = 1;
    const size_t columns = size(b, 1 + transposes_b);
    shape.Push(rows);
    shape.Push(columns);
    if (!call.Output(0, shape)) return false;
    if (call.IsDone()) return true;
    if (!Begin(call)) return false;

    // With one B for all, the rows of A's matrices make one matrix.
    const bool shares_b = Span(b, 0, Rank(b) - 2) == 1 && !transposes_a;
    (shares_b ? rows : batches) *= Span(call.output(0), 0, rank - 2);
    const Product product =
        Describe(type_, rows, columns, depth, transposes_a, transposes_b, conjugates);
    for (size_t batch = 0; batch < batches; ++batch) {
      size_t a_index = 0, b_index = 0, a_step = 1, b_step = 1, rest = batch;
      for (int back = 3; back <= rank; ++back) {
        const size_t length = shape.dims[rank - back], index = rest % length;
        rest /= length;
        if (size(a, back) > 1) a_index += index * a_step, a_step *= length;
        if (size(b, back) > 1) b_index += index * b_step, b_step *= length;
      }
      Multiply(product, a_index, b_index, batch);
    }
    return Finish(call);
  }
};

struct MatMul : record::MatMul, BatchMultiplier {
  bool Run(const Call& call) { return MultiplyAll(call, transpose_a, transpose_b, false); }
};

template <class Record>
struct Batched : Record, BatchMultiplier {
  bool Run(const Call& call) {
    // They are the first two fields of the builtin's options.
    const bool* flags = static_cast<const bool*>(call.builtin_options());
    return MultiplyAll(call, flags ? flags[0] : this->adj_x, flags ? flags[1] : this->adj_y, true);
  }
};

struct BatchMatMul : Batched<record::BatchMatMul> {
  bool Run(const Call& call) {
    const TfLiteTensor &a = call.input(0), &b = call.input(1);
    const bool has_equal_batches =
        Rank(a) == Rank(b) && !memcmp(a.dims->data, b.dims->data, (Rank(a) - 2) * sizeof(int));
    return has_equal_batches ? Batched::Run(call) : Mismatch(call);
  }
};

using BatchMatMulV2 = Batched<record::BatchMatMulV2>;
using BatchMatMulV3 = Batched<record::BatchMatMulV3>;

// The builtin FULLY_CONNECTED, which the stock converter emits for float16 though no runtime has
// it.
struct FullyConnected : record::FullyConnected, Multiplier {
  enum Activation { kNone, kRelu, kReluFromMinusOneToOne, kRelu6, kActivationCount };

  struct BuiltinOptions {
    int activation, weights_format;
    bool keep_num_dims;
  };

  bool Init(const Node& node) {
    const auto* options = static_cast<const BuiltinOptions*>(node.builtin_options());
    if (!options) return true;
    fused_activation = options->activation;
    keep_num_dims = options->keep_num_dims;
    if (options->weights_format) return node.Fail("shuffled weights are not supported");
    return Call(node, true).CheckIndex("fused_activation", fused_activation, kActivationCount);
  }

  bool Run(const Call& call) {
    const bool has_bias = biases > 0;
    const TfLiteTensor &x = call.input(0), &weights = call.input(1);
    const size_t units = Dim(weights, 0), depth = Dim(weights, 1);
    const bool ends_in_depth = Rank(x) > 0 && size_t(Dim(x, Rank(x) - 1)) == depth;
    if (!ends_in_depth && (keep_num_dims || !depth || ElementCount(x) % depth))
      return Mismatch(call);
    if (has_bias && ElementCount(call.input(2)) != units) {
      return call.Fail("the bias has shape %s, for %zu units", ShapeText(call.input(2)).text,
                       units);
    }
    const size_t rows = ends_in_depth ? Span(x, 0, Rank(x) - 1) : ElementCount(x) / depth;
    Shape shape = keep_num_dims ? Shape(x) : Shape::Of(rows, units);
    shape.dims[shape.rank - 1] = units;
    if (!call.Output(0, shape)) return false;
    if (call.IsDone()) return true;
    if (!Begin(call)) return false;

    Multiply(Describe(type_, rows, units, depth, false, true, false), 0, 0, 0);
    const void* bias = has_bias ? call.Widen(call.input(2), kTfLiteFloat32, wide_bias) : nullptr;
    if (has_bias && !bias) return false;
    constexpr float kInfinity = __builtin_inff();
    constexpr float kLow[] = {-kInfinity, 0, -1, 0}, kHigh[] = {kInfinity, kInfinity, 1, 6};
    const float low = kLow[fused_activation], high = kHigh[fused_activation];
    float* y = reinterpret_cast<float*>(c_);
    for (size_t row = 0; row < rows; ++row, y += units) {
      for (size_t k = 0; k < units; ++k) {
        y[k] = Least(Greatest(bias ? y[k] + static_cast<const float*>(bias)[k] : y[k], low), high);
      }
    }
    return call.Narrow(type_, c_);
  }

  Scratch wide_bias;
};

}  // namespace

}  // namespace tflite_ops::TFLITE_OPS_ISA
