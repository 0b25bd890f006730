// The nodes that one of XNNPACK's partitions replaced. They still have their own kernels, which
// tell the shapes inside the partition, and can run in its place.
#ifndef TFLITE_OPS_STOCK_MEMBERS_H_
#define TFLITE_OPS_STOCK_MEMBERS_H_

#include "base/abi.h"
#include "base/heap.h"
#include "stock/loans.h"

namespace tflite_ops::stock {

struct Member {
  Member(TfLiteContext* context, int index) {
    context->GetNodeAndRegistration(context, index, &node, &registration);
  }

  // Whether it is a DEQUANTIZE or a DENSIFY.
  bool Unpacks() const;
  // Once prepared: whether it has no empty tensor, and nothing that TensorFlow refuses.
  bool IsOrdinary(TfLiteContext* context) const;

  TfLiteNode* node;
  TfLiteRegistration* registration;
};

inline const TfLiteIntArray& NodesOf(const TfLiteNode& partition) {
  return *static_cast<const TfLiteDelegateParams*>(partition.builtin_data)->nodes_to_replace;
}

class InputShapes {
 public:
  void Note(const TfLiteContext& context, const TfLiteNode& node);
  bool Match(const TfLiteContext& context, const TfLiteNode& node) const;

 private:
  Vector<int> numbers_;
  bool is_whole_ = false;
};

class Members {
 public:
  // Unusual shapes are valid, but empty or of a rank that XNNPACK lacks.
  enum Verdict { kOrdinary, kUnusual, kRefused };

  // For the members' kernels, unless the runtime has prepared those before.
  static bool AddSpareTensors(TfLiteContext* context, const TfLiteNode& partition);

  void Start(int partition_index) { partition_index_ = partition_index; }

  // For the present shapes of the partition's inputs. With kUnusual, its outputs have
  // theirs.
  Verdict Judge(TfLiteContext* context, const TfLiteNode& partition, bool is_unusual = false);

  TfLiteStatus Run(TfLiteContext* context, const TfLiteNode& partition);

 private:
  bool UnpackConstants(TfLiteContext* context, int tensor, Vector<int>& nodes) const;

  int partition_index_ = 0;
  Loans loans_;
  InputShapes shapes_;
  bool was_ordinary_ = false;
};

}  // namespace tflite_ops::stock

#endif  // TFLITE_OPS_STOCK_MEMBERS_H_
