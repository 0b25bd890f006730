// The safetensors format: the size of a header in 8 bytes, the header in JSON, and the tensors'
// bytes.
#ifndef TFLITE_OPS_KERNELS_CHECKPOINTS_SAFETENSORS_H_
#define TFLITE_OPS_KERNELS_CHECKPOINTS_SAFETENSORS_H_

#include "base/name_index.h"
#include "base/tensor.h"
#include "kernels/checkpoints/files.h"
#include "kernels/checkpoints/json.h"
#include "kernels/support/strings.h"

namespace tflite_ops {

// As in the safetensors library.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;
constexpr char kMetadataKey[] = "__metadata__";
constexpr char kVersionKey[] = "tflite_ops_checkpoint", kVersion[] = "1";

// By TfLiteType. The format has no name for the others.
constexpr char kStoredTypes[][5] = {"",    "F32", "I32", "U8",  "I64", "",    "BOOL",
                                    "I16", "C64", "I8",  "F16", "F64", "",    "U64",
                                    "",    "",    "U32", "U16", "",    "BF16"};

inline const char* StoredType(TfLiteType type) {
  return type >= 0 && type <= kTfLiteBFloat16 ? kStoredTypes[type] : "";
}

struct StoredTensor {
  Text name, type;
  // Its place among the reader's sizes.
  size_t first_size, rank;
  // In the bytes after the header.
  uint64_t begin, end;
};

class CheckpointReader {
 public:
  __attribute__((noinline)) bool Open(const ConfinedPath& path, Error& error) {
    Close();
    uint64_t header_size = 0;
    char first = 0;
    if (!file_.Open(path, error) || !file_.Read(0, &header_size, 8, error) ||
        !file_.Read(8, &first, 1, error)) {
      return false;
    }
    if (header_size > kMaxHeaderBytes || first != '{') {
      return error.Fail("the file is not in the safetensors format");
    }
    data_start_ = 8 + header_size;
    if (data_start_ > file_.size()) return error.Fail("the file is cut short in its header");
    if (!header_.Resize(header_size)) return error.OutOfMemory();
    return file_.Read(8, header_.data(), header_size, error) && ParseHeader(error) &&
           IndexTensors(error);
  }

  __attribute__((noinline)) void Close() {
    file_.Close();
    header_.Release();
    tensors_.Release();
    sizes_.Release();
  }

  bool is_open() const { return file_.is_open(); }

  // Null, unless the file has that tensor in this type, with the bytes that its shape needs.
  const StoredTensor* Find(Text name, TfLiteType type, Error& error) {
    const size_t place = index_.Find(name);
    if (place == NameIndex::kAbsent) return error.Fail("the file has no such tensor"), nullptr;
    const StoredTensor& found = tensors_[place];
    if (!found.type.size || !(found.type == StoredType(type))) {
      error.Fail("it has the type %.*s, where the model needs %s (%s)", found.type.shown(),
                 found.type.data, StoredType(type), TypeName(type));
      return nullptr;
    }
    const int* dims = DimsOf(found);
    if (!CheckShape(dims, found.rank, type, error)) return nullptr;
    if (ElementCount(dims, found.rank) * TypeSize(type) == found.end - found.begin) return &found;
    error.Fail("its bytes do not fit its shape %s", ShapeText(dims, found.rank).text);
    return nullptr;
  }

  const int* DimsOf(const StoredTensor& tensor) const { return sizes_.data() + tensor.first_size; }

  bool Read(const StoredTensor& tensor, void* to, Error& error) const {
    return file_.Read(data_start_ + tensor.begin, to, tensor.end - tensor.begin, error);
  }

 private:
  bool ParseHeader(Error& error) {
    JsonReader json(header_.data(), header_.size());
    Text version = {kVersion, 1};
    bool has_memory = true;
    const auto read_note = [&](Text key) {
      Text ignored;
      return json.ReadString(key == kVersionKey ? &version : &ignored);
    };
    const auto read_entry = [&](Text name) {
      if (name == kMetadataKey) return json.Take("null") || json.ReadObject(read_note);
      return ParseTensor(json, name, &has_memory);
    };
    const bool is_sound = json.ReadObject(read_entry) && json.IsAtEnd();
    if (!has_memory) return error.OutOfMemory();
    if (!(version == kVersion)) {
      return error.Fail(
          "the file has version %.*s of the format, and this library reads version %s",
          version.shown(), version.data, kVersion);
    }
    return is_sound ||
           error.Fail("the file's header is damaged at byte %zu", 8 + header_.size() - json.left());
  }

  bool ParseTensor(JsonReader& json, Text name, bool* has_memory) {
    StoredTensor tensor = {name, {}, sizes_.size(), 0, 0, 0};
    const auto read_size = [&] {
      uint64_t size;
      return json.ReadNumber(&size) && size <= INT32_MAX && ++tensor.rank <= kMaxRank &&
             (*has_memory = sizes_.Push(static_cast<int>(size)));
    };
    int seen = 0;
    const auto read_field = [&](Text key) {
      const int field = key == "dtype" ? 1 : key == "shape" ? 2 : key == "data_offsets" ? 4 : 0;
      if (!field || seen & field) return false;
      seen |= field;
      if (field == 1) return json.ReadString(&tensor.type);
      if (field == 2) return json.ReadList(read_size);
      return json.Take("[") && json.ReadNumber(&tensor.begin) && json.Take(",") &&
             json.ReadNumber(&tensor.end) && json.Take("]") && tensor.begin <= tensor.end;
    };
    return json.ReadObject(read_field) && seen == 7 && (*has_memory = tensors_.Push(tensor));
  }

  bool IndexTensors(Error& error) {
    if (!index_.Reset(tensors_.size())) return error.OutOfMemory();
    const uint64_t size = file_.size() - data_start_;
    uint64_t used = 0;
    for (size_t k = 0; k < tensors_.size(); ++k) {
      const StoredTensor& each = tensors_[k];
      const char* fault = each.end > size             ? "is cut short in"
                          : !index_.Add(each.name, k) ? "has two of"
                                                      : nullptr;
      if (fault) {
        return error.Fail("the file %s the tensor '%.*s'", fault, each.name.shown(),
                          each.name.data);
      }
      used += each.end - each.begin;
    }
    return used == size || error.Fail("the file's tensors do not add up to its size");
  }

  InputFile file_;
  uint64_t data_start_ = 0;
  Vector<char> header_;
  Vector<StoredTensor> tensors_;
  Vector<int> sizes_;
  NameIndex index_;
};

// Writes the node's last inputs, one for each name.
class CheckpointWriter {
 public:
  CheckpointWriter(const Node& node, const Strings& names)
      : node_(node), names_(names), first_(node.input_count() - static_cast<int>(names.size)) {}

  // Before any file is touched.
  bool MakeHeader(Error& error) {
    NameIndex taken;
    if (!taken.Reset(names_.size)) return error.OutOfMemory();
    // The widest types come first, which keeps every tensor aligned with no gaps.
    for (size_t width = 8; width; width /= 2) {
      for (size_t k = 0; k < names_.size; ++k) {
        if (TypeSize(Tensor(k).type) == width && !order_.Push(k)) return error.OutOfMemory();
      }
    }
    for (const char* part :
         (const char*[]){"{\"", kMetadataKey, "\":{\"", kVersionKey, "\":\"", kVersion, "\"}"}) {
      header_.Put(part);
    }
    uint64_t offset = 0;
    for (size_t k : order_) {
      const Text name = names_[k];
      header_.Put(",");
      const char* fault = !header_.PutString(name) ? "is not UTF-8"
                          : name == kMetadataKey   ? "is reserved"
                          : !taken.Add(name, k)    ? "is given twice"
                                                   : nullptr;
      if (fault) return error.Fail("the tensor name '%.*s' %s", name.shown(), name.data, fault);
      Describe(Tensor(k), &offset);
    }
    header_.Put("}");
    while (header_.has_memory() && header_.bytes().size() % 8) header_.Put(" ");
    if (!header_.has_memory()) return error.OutOfMemory();
    return header_.bytes().size() <= kMaxHeaderBytes || error.Fail("the names take over 100 MB");
  }

  bool Write(const ConfinedPath& path, Error& error) const {
    ReplacingFile file(path);
    const uint64_t size = header_.bytes().size();
    if (!file.Open(error) || !file.Write(&size, 8, error) ||
        !file.Write(header_.bytes().data(), size, error)) {
      return false;
    }
    for (size_t k : order_) {
      if (!file.Write(Tensor(k).data, BytesOf(Tensor(k)), error)) return false;
    }
    return file.Commit(error);
  }

 private:
  static size_t BytesOf(const TfLiteTensor& x) { return ElementCount(x) * TypeSize(x.type); }
  const TfLiteTensor& Tensor(size_t k) const { return node_.input(first_ + static_cast<int>(k)); }

  void Describe(const TfLiteTensor& tensor, uint64_t* offset) {
    header_.Put(":{\"dtype\":\"");
    header_.Put(StoredType(tensor.type));
    header_.Put("\",\"shape\":[");
    for (int axis = 0; axis < tensor.dims->size; ++axis) {
      if (axis) header_.Put(",");
      header_.PutNumber(tensor.dims->data[axis]);
    }
    header_.Put("],\"data_offsets\":[");
    header_.PutNumber(*offset);
    header_.Put(",");
    header_.PutNumber(*offset += BytesOf(tensor));
    header_.Put("]}");
  }

  const Node& node_;
  const Strings& names_;
  const int first_;
  Vector<size_t> order_;
  JsonWriter header_;
};

}  // namespace tflite_ops

#endif  // TFLITE_OPS_KERNELS_CHECKPOINTS_SAFETENSORS_H_
