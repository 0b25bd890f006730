// Lookup tables. An interpreter's subgraphs share them by name, and a handle is a place in a list.
#include "kernels/support/interpreter_state.h"
#include "kernels/tables/byte_map.h"
#include "kernels/tables/rows.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// A dense table is a mutable one that sets two keys aside.
enum class Kind { kStatic, kMutable, kDense };

struct Table {
  // Those of the node that made it, which are in the model.
  Text container, name;
  Kind kind;
  RowFormat key, value;
  bool is_filled;
  ByteMap entries;
  // From each key that is set aside to the name of its input.
  ByteMap reserved;
};

class TableUser {
 protected:
  Vector<Table>* Join(const Call& call) {
    Vector<Table>* tables = state_.Join(call.context());
    if (!tables) call.error().OutOfMemory();
    return tables;
  }

  // The table of input 0, or null.
  TFLITE_OPS_SHARED Table* Find(const Call& call) {
    Vector<Table>* tables = Join(call);
    if (!tables) return nullptr;
    const TfLiteTensor& handle = call.input(0);
    uint64_t place = UINT64_MAX;
    if (handle.data && handle.bytes == 8) memcpy(&place, handle.data, 8);
    if (place < tables->size()) return &(*tables)[place];
    return call.Fail("input 0 is not a table"), nullptr;
  }

 private:
  InterpreterState<Vector<Table>> state_;
};

class TableMaker : TableUser {
 protected:
  TFLITE_OPS_SHARED bool Make(const Call& call, Text container, Text name, Kind kind,
                              TfLiteType key_type, TfLiteType value_type, Dims value_shape = {}) {
    if (!call.OutputHandle(0)) return false;
    if (call.preparing()) return true;
    Vector<Table>* tables = Join(call);
    if (!tables) return false;
    if (tables != owner_) {
      RowFormat key = {key_type, 0, 1}, value = {value_type, 0, 1};
      if (!ReadValueShape(call, value_shape, &value)) return false;
      if (kind == Kind::kDense && !ReadKeyShape(call, &key)) return false;
      if (!TakePlace(call, *tables, container, name, kind, key, value)) return false;
      owner_ = tables;
    }
    memcpy(call.output(0).data, &place_, 8);
    return true;
  }

 private:
  static bool ReadValueShape(const Call& call, Dims shape, RowFormat* value) {
    if (shape.rank == 0) return true;
    if (shape.rank != 1) return call.Fail("value_shape must be that of a scalar or of a vector");
    value->rank = 1, value->width = shape.sizes[0];
    return call.CheckSize("the length of a value", shape.sizes[0]);
  }

  static bool ReadKeyShape(const Call& call, RowFormat* key) {
    const TfLiteTensor& empty = call.input(0);
    key->rank = Rank(empty), key->width = ElementCount(empty);
    return Shape(empty).Matches(call.input(1)) ||
           call.Fail("empty_key and deleted_key differ in shape");
  }

  bool TakePlace(const Call& call, Vector<Table>& tables, Text container, Text name, Kind kind,
                 RowFormat key, RowFormat value) {
    for (place_ = 0; place_ < tables.size(); ++place_) {
      const Table& table = tables[place_];
      // With no name, a table is shared with no other node.
      if (!name.size || !(table.name == name && table.container == container)) continue;
      return (table.kind == kind && table.key == key && table.value == value) ||
             call.Fail("another kind of table is named '%.*s'", name.shown(), name.data);
    }
    Table* table = tables.Add();
    if (!table) return call.error().OutOfMemory();
    table->kind = kind, table->key = key, table->value = value;
    table->is_filled = kind != Kind::kStatic;
    if (kind == Kind::kDense && !SetKeysAside(call, *table)) return false;
    table->container = container, table->name = name;
    return true;
  }

  static bool SetKeysAside(const Call& call, Table& table) {
    for (int k = 0; k < 2; ++k) {
      const char* const name = k ? "deleted_key" : "empty_key";
      RowReader key;
      if (!key.Open(call, call.input(k), table.key.width, 1)) return false;
      if (!table.reserved.Put(key[0], {name, strlen(name)})) return call.error().OutOfMemory();
    }
    return table.reserved.size() == 2 || call.Fail("empty_key and deleted_key are equal");
  }

  const Vector<Table>* owner_;
  uint64_t place_;
};

struct HashTableV2 : record::HashTableV2, TableMaker {
  bool Run(const Call& call) {
    return Make(call, container, shared_name, Kind::kStatic, key_dtype, value_dtype);
  }
};

struct MutableHashTableV2 : record::MutableHashTableV2, TableMaker {
  bool Run(const Call& call) {
    return Make(call, container, shared_name, Kind::kMutable, key_dtype, value_dtype);
  }
};

struct MutableHashTableOfTensorsV2 : record::MutableHashTableOfTensorsV2, TableMaker {
  bool Run(const Call& call) {
    return Make(call, container, shared_name, Kind::kMutable, key_dtype, value_dtype, value_shape);
  }
};

struct MutableDenseHashTableV2 : record::MutableDenseHashTableV2, TableMaker {
  bool Run(const Call& call) {
    return Make(call, container, shared_name, Kind::kDense, call.input(0).type, value_dtype,
                value_shape);
  }
};

bool ExpectFilled(const Call& call, const Table& table) {
  return table.is_filled || call.Fail("the table is not initialized");
}

bool ExpectMutable(const Call& call, const Table& table) {
  return table.kind != Kind::kStatic || call.Fail("the table is static");
}

bool ExpectTypes(const Call& call, const Table& table, const TfLiteTensor& keys,
                 const TfLiteTensor* values) {
  return (keys.type == table.key.type && (!values || values->type == table.value.type)) ||
         call.Fail("the table is from %s to %s, and the node has other types",
                   TypeName(table.key.type), TypeName(table.value.type));
}

// For the ops whose input 1 is keys, and whose input 2, if they have one, is values.
class KeyedOp : protected TableUser {
 protected:
  // Null after an error. `are_buckets` is for a dense table's export, where all rows are vectors.
  TFLITE_OPS_SHARED Table* Open(const Call& call, bool are_buckets = false) {
    Table* table = Find(call);
    const TfLiteTensor& given = call.input(1);
    const TfLiteTensor* with = call.input_count() > 2 ? &call.input(2) : nullptr;
    if (!table || !ExpectTypes(call, *table, given, with)) return nullptr;
    const bool are_vectors = are_buckets && table->kind == Kind::kDense;
    const int outer = Rank(given) - (table->key.rank | are_vectors);
    if (outer < 0 || Span(given, outer, Rank(given)) != table->key.width) {
      return call.Fail("keys has shape %s, and a key of the table has length %zu",
                       ShapeText(given).text, table->key.width),
             nullptr;
    }
    count = Span(given, 0, outer);
    shape_of_values.rank = 0;
    shape_of_values.Extend(given, 0, outer);
    if (table->value.rank || are_vectors) shape_of_values.Push(table->value.width);
    return keys.Open(call, given, table->key.width, count) ? table : nullptr;
  }

  TFLITE_OPS_SHARED bool OpenValues(const Call& call, const Table& table) {
    if (shape_of_values.Matches(call.input(2))) {
      return values.Open(call, call.input(2), table.value.width, count);
    }
    return call.Fail("the values have shape %s, which does not fit keys of shape %s",
                     ShapeText(call.input(2)).text, ShapeText(call.input(1)).text);
  }

  TFLITE_OPS_SHARED bool ExpectNoReservedKey(const Call& call, const Table& table) {
    Text name;
    for (size_t k = 0; table.reserved.size() && k < count; ++k) {
      if (!table.reserved.Find(keys[k], &name)) continue;
      return call.Fail("key %zu is the table's %.*s", k, name.shown(), name.data);
    }
    return true;
  }

  // Skips the keys that are set aside, which stand for free buckets in an import.
  TFLITE_OPS_SHARED bool PutAll(const Call& call, Table& table) {
    for (size_t k = 0; k < count; ++k) {
      const Text key = keys[k], value = values[k];
      Text old;
      if (table.reserved.Find(key, &old)) continue;
      if (table.kind == Kind::kStatic && table.entries.Find(key, &old) && !(old == value)) {
        return call.Fail("key %zu is also an earlier key, with another value", k);
      }
      if (!table.entries.Put(key, value)) return call.error().OutOfMemory();
    }
    return true;
  }

  size_t count;
  Shape shape_of_values;
  RowReader keys, values;
};

struct LookupTableFindV2 : record::LookupTableFindV2, KeyedOp {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const Table* table = Open(call);
    if (!table || !ExpectFilled(call, *table) || !ExpectNoReservedKey(call, *table)) return false;
    const TfLiteTensor& defaults = call.input(2);
    const size_t width = table->value.width;
    const bool has_one = Rank(defaults) == table->value.rank && ElementCount(defaults) == width;
    if (!(has_one ? values.Open(call, defaults, width, 1) : OpenValues(call, *table))) return false;
    // As in TensorFlow, the other kinds read only the first of several defaults.
    const bool has_many = !has_one && table->kind == Kind::kMutable;
    if (!found.Open(call, 0, shape_of_values, width)) return false;
    if (!count || !width) return found.Close(call);
    const Text first = values[0];
    table->entries.FindEach(keys, count, [&](size_t k, const Text* value) {
      found.Add(value ? *value : has_many ? values[k] : first);
    });
    return found.Close(call);
  }

  RowWriter found;
};

struct LookupTableInsertV2 : record::LookupTableInsertV2, KeyedOp {
  bool Run(const Call& call) {
    if (call.preparing()) return true;
    Table* table = Open(call);
    return table && ExpectMutable(call, *table) && OpenValues(call, *table) &&
           ExpectNoReservedKey(call, *table) && PutAll(call, *table);
  }
};

struct LookupTableImportV2 : record::LookupTableImportV2, KeyedOp {
  bool Run(const Call& call) {
    if (call.preparing()) return true;
    Table* table = Open(call, true);
    if (!table || !OpenValues(call, *table)) return false;
    if (table->kind == Kind::kStatic && table->is_filled) {
      // A function that makes its table imports at each call. TensorFlow too compares only sizes.
      return count == table->entries.size() || call.Fail("the table is static, and has other keys");
    }
    table->entries.Clear();
    if (!table->entries.Reserve(count)) return call.error().OutOfMemory();
    return PutAll(call, *table) && (table->is_filled = true);
  }
};

struct LookupTableRemoveV2 : record::LookupTableRemoveV2, KeyedOp {
  bool Run(const Call& call) {
    if (call.preparing()) return true;
    Table* table = Open(call);
    if (!table || !ExpectMutable(call, *table) || !ExpectNoReservedKey(call, *table)) return false;
    for (size_t k = 0; k < count; ++k) table->entries.Remove(keys[k]);
    return true;
  }
};

struct LookupTableSizeV2 : record::LookupTableSizeV2, TableUser {
  bool Run(const Call& call) {
    if (!call.Output(0, Shape())) return false;
    if (call.preparing()) return true;
    const Table* table = Find(call);
    if (!table) return false;
    const int64_t size = table->entries.size();
    return memcpy(call.output(0).data, &size, 8), true;
  }
};

struct LookupTableExportV2 : record::LookupTableExportV2, TableUser {
  bool Run(const Call& call) {
    if (call.Defers()) return true;
    const Table* table = Find(call);
    if (!table || !ExpectTypes(call, *table, call.output(0), &call.output(1)) ||
        !ExpectFilled(call, *table)) {
      return false;
    }
    if (table->kind == Kind::kDense) return call.Fail("a DenseHashTable cannot be exported");
    Shape shape = Shape::Of(table->entries.size());
    if (!keys.Open(call, 0, shape, 1)) return false;
    if (table->value.rank) shape.Push(table->value.width);
    if (!values.Open(call, 1, shape, table->value.width)) return false;
    table->entries.ForEach([&](Text key, Text value) { keys.Add(key), values.Add(value); });
    return keys.Close(call) && values.Close(call);
  }

  RowWriter keys, values;
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
