#include "backends/cpu/gemm.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/flush_subnormals.h"

namespace tensel::cpu {
namespace {

/// Spare depth between packed strips of A, which keeps them out of each other's cache sets.
constexpr int64_t kStripGap = 8;

/// The direction changes no sum.
constinit thread_local bool last_pass_was_backwards = false;

GemmShape simplified(GemmShape shape) {
  if (collapse(std::span(&shape.a_rows, 1), 0, shape.a_rows.rank()) == 0)
    shape.a_rows = {shape.a_rows.dtype, {1}, {0}};
  return shape;
}

/// Yields the offsets of consecutive rows of A.
class RowCursor {
 public:
  RowCursor(const Layout& rows, int64_t first)
      : rows_(rows), step_(rows.strides.back()), inner_(rows.shape.back()), row_(first) {}

  int64_t step() const { return step_; }

  /// How many of the next rows are evenly spaced.
  int64_t run() {
    if (left_ == 0) {
      offset_ = offset_of(rows_, rows_.rank(), row_);
      left_ = inner_ - (row_ < inner_ ? row_ : row_ % inner_);
    }
    return left_;
  }

  /// Returns the next row's offset, and moves on by `count` rows, at most `run()`.
  int64_t take(int64_t count = 1) {
    run();
    row_ += count;
    left_ -= count;
    return std::exchange(offset_, offset_ + count * step_);
  }

 private:
  const Layout& rows_;
  int64_t step_;
  int64_t inner_;
  int64_t row_;
  int64_t offset_ = 0;
  int64_t left_ = 0;
};

}  // namespace

template <class T>
struct Gemm<T>::Task {
  const T* a;
  T* packed_a;
  int64_t sums_step;
  bool accumulate;
  /// The current slab of B: a part in place or packed, and perhaps a last panel that is packed.
  struct Columns {
    const T* b;
    int64_t row_step;
    int64_t panel_step;
    int64_t count;
  } main, rest;
  Strip<T> strip;
  /// From this slab of B to the next, and how many strips have passed over this one.
  int64_t next_slab;
  int64_t strips_done;
};

template <class T>
Gemm<T>::Gemm(GemmShape shape, const Program& epilogue, std::vector<Layout> layouts)
    : shape_(simplified(std::move(shape))),
      tiles_(tiles<T>()),
      epilogue_(epilogue, layouts, ProgramLoop::Tile::FirstInput),
      plan_(shape_, geometry_of(tiles_), epilogue_.nanoseconds_per_element() / 2,
            epilogue.outputs.size()),
      rows_(shape_.rows()),
      batches_(shape_.batches()) {
  if (!shape_.is_transposed && plan_.splits == 1 && !plan_.slabs.empty()) {
    if (epilogue_.has_even_rows() && shape_.columns % tiles_.lanes == 0)
      find_home(epilogue, layouts);
    // A tail ends a strip where the rows' spacing changes.
    const bool has_long_runs =
        epilogue_.has_even_rows() || epilogue_.even_rows(0) >= 3 * kStripRows;
    if (!plan_.uses_dot_products && !home_ && has_long_runs)
      tail_ = TailPattern::match(epilogue, epilogue_);
    first_output_ = epilogue.inputs.size() - 1;
    // Far enough ahead to cover a trip to memory, where the strips themselves do the writing.
    constexpr int64_t kLeadProducts = 40'000;
    if (tail_ || home_)
      lead_rows_ =
          round_up(ceil_div(kLeadProducts, plan_.task_columns * plan_.max_slab_depth), kStripRows);
    constexpr int64_t kUncachedBytes = 64 << 10;
    // Outputs first: an operand that is updated in place is to be fetched for writing.
    for (size_t i = layouts.size(); i-- > 0;) {
      const Layout& layout = layouts[i];
      // A deep tile has time to fetch its own place.
      if (i == home_ && plan_.max_slab_depth >= 128) continue;
      if (layout.dtype == dtype_of<T>() && layout.strides.back() == 1 &&
          extent(layout).size() >= kUncachedBytes)
        upcoming_.push_back(i);
    }
  }
  sums_step_ = round_up(plan_.task_columns, tiles_.panel_width);
  ScratchPlan each_thread;
  packed_b_at_ = each_thread.add(sizeof(T) * plan_.max_slab_depth *
                                 (plan_.packs_b             ? sums_step_
                                  : plan_.uses_dot_products ? 0
                                                            : tiles_.panel_width));
  packed_a_at_ = each_thread.add(
      plan_.packs_a ? sizeof(T) * (plan_.max_slab_depth + kStripGap) * plan_.group_rows : 0);
  const int64_t sum_rows = home_ || plan_.splits > 1 ? 0
                           : plan_.slabs.size() > 1  ? plan_.task_rows
                                                     : plan_.group_rows;
  sums_at_ = each_thread.add(sizeof(T) * sum_rows * sums_step_);
  thread_step_ = thread_scratch_step(each_thread.bytes(), plan_.threads);

  partial_at_ = thread_step_ * plan_.threads;
  partial_step_ = round_up(shape_.columns, tiles_.panel_width);
  scratch_bytes_ =
      partial_at_ +
      (plan_.splits > 1 ? sizeof(T) * plan_.splits * batches_ * rows_ * partial_step_ : 0);
  partial_rows_ = Partition(batches_ * rows_, static_cast<double>(shape_.columns) *
                                                  (0.1 * static_cast<double>(plan_.splits) +
                                                   epilogue_.nanoseconds_per_element()));
}

// An output that the first instruction computes shares its memory with no input that is still
// needed.
template <class T>
void Gemm<T>::find_home(const Program& epilogue, const std::vector<Layout>& layouts) {
  const auto first_value = static_cast<ValueId>(epilogue.inputs.size());
  const auto output = std::ranges::find(epilogue.outputs, first_value);
  if (output == epilogue.outputs.end() ||
      epilogue.code[0] != Instruction{Op::Cast, dtype_of<T>(), {0}})
    return;
  const size_t operand = epilogue.inputs.size() - 1 + (output - epilogue.outputs.begin());
  if (layouts[operand].strides.back() != 1) return;
  home_ = operand;
  if (epilogue.outputs.size() == 1) return;

  Program rest = epilogue;
  rest.code.erase(rest.code.begin());
  std::erase(rest.outputs, first_value);
  const auto renumber = [&](ValueId& value) {
    value = value == first_value ? 0 : value - (value > first_value ? 1 : 0);
  };
  for (Instruction& instruction : rest.code)
    std::ranges::for_each(instruction.operands(), renumber);
  std::ranges::for_each(rest.outputs, renumber);
  std::vector<Layout> others = layouts;
  others.erase(others.begin() + static_cast<ptrdiff_t>(operand));
  after_home_.emplace(rest, std::move(others), ProgramLoop::Tile::FirstInput);
}

template <class T>
void Gemm<T>::set_upcoming(Task& task, const Operands& operands, int64_t row,
                           int64_t column) const {
  Strip<T>& strip = task.strip;
  for (const size_t operand : upcoming_) {
    const Block block = epilogue_.block(
        operands, operand,
        std::min(row + (tail_ || operand == home_ ? lead_rows_ : 0), batches_ * rows_ - 1), column);
    const auto* data = reinterpret_cast<const T*>(block.data);
    const auto taken = std::span(strip.upcoming).first(strip.upcoming_count);
    if (taken.size() == strip.upcoming.size() ||
        std::ranges::count(taken, data, &Strip<T>::Upcoming::data) > 0)
      continue;
    strip.upcoming[strip.upcoming_count++] = {
        data, block.row_step / static_cast<int64_t>(sizeof(T)), operand >= first_output_};
  }
}

template <class T>
void Gemm<T>::run(const T* a, const T* b, const Operands& operands, std::byte* scratch) const {
  parallel_for(
      plan_.splits * batches_ * plan_.row_blocks * plan_.column_blocks, plan_.threads,
      [&](int64_t index, int thread) { run_task(a, b, operands, scratch, index, thread); });
  if (plan_.splits > 1) add_splits(operands, reinterpret_cast<T*>(scratch + partial_at_));
}

template <class T>
void Gemm<T>::run_task(const T* a, const T* b, const Operands& operands, std::byte* scratch,
                       int64_t index, int thread) const {
  const int64_t column = index % plan_.column_blocks * plan_.task_columns;
  const int64_t block = index / plan_.column_blocks;
  const int64_t matrices = batches_ * plan_.splits;
  const int64_t first_row =
      (plan_.interleaves ? block / matrices : block % plan_.row_blocks) * plan_.task_rows;
  const int64_t matrix = plan_.interleaves ? block % matrices : block / plan_.row_blocks;
  const int64_t batch = matrix % batches_;
  const int64_t split = matrix / batches_;
  const int64_t columns = std::min(plan_.task_columns, shape_.columns - column);
  const int64_t end_row = std::min(first_row + plan_.task_rows, rows_);
  const int64_t slab_count = std::ssize(plan_.slabs);
  const int64_t first_slab = slab_count * split / plan_.splits;
  const int64_t end_slab = slab_count * (split + 1) / plan_.splits;
  if (slab_count > 0) {  // Empty operands have no address.
    a += offset_of(shape_.a_batch, shape_.a_batch.rank(), batch);
    b += offset_of(shape_.b_batch, shape_.b_batch.rank(), batch);
  }

  std::byte* own = scratch + thread * thread_step_;
  T* packed_b = reinterpret_cast<T*>(own + packed_b_at_);
  Task task{a, reinterpret_cast<T*>(own + packed_a_at_), sums_step_};
  if (plan_.alternates) task.strip.is_backwards = last_pass_was_backwards ^= true;
  T* sums = reinterpret_cast<T*>(own + sums_at_);
  const bool finishes = plan_.splits == 1 && (!home_ || after_home_);
  if (home_) {
    const Block result = epilogue_.block(operands, *home_, batch * rows_ + first_row, column);
    sums = reinterpret_cast<T*>(result.data);
    task.sums_step = result.row_step / static_cast<int64_t>(sizeof(T));
  } else if (plan_.splits > 1) {
    sums = reinterpret_cast<T*>(scratch + partial_at_) +
           (matrix * rows_ + first_row) * partial_step_ + column;
    task.sums_step = partial_step_;
  }

  if (slab_count == 0) {
    const T zero = 0;
    const int64_t rows = end_row - first_row;
    return shape_.is_transposed ? epilogue_.run(operands, batch * shape_.columns + column, columns,
                                                first_row, rows, block_of(&zero, 0, 0))
                                : epilogue_.run(operands, batch * rows_ + first_row, rows, column,
                                                columns, block_of(&zero, 0, 0));
  }

  const int64_t width = tiles_.panel_width;
  for (int64_t s = first_slab; s < end_slab; ++s) {
    const GemmPlan::Slab& slab = plan_.slabs[s];
    task.accumulate = s > first_slab;
    if (shape_.is_b_packed) {
      task.main = {b + column * shape_.depth() + slab.depth_offset * width, width,
                   shape_.depth() * width, columns};
      task.next_slab = s + 1 < end_slab ? slab.depth() * width
                                        : columns * shape_.depth() - slab.depth_offset * width;
      task.strips_done = 0;
    } else {
      const T* source = b + slab.depth_offset * shape_.b_row_step + column * shape_.b_column_step;
      const bool is_ragged = columns % tiles_.lanes != 0 && !plan_.uses_dot_products;
      const int64_t in_place = plan_.packs_b ? 0 : is_ragged ? columns - columns % width : columns;
      task.main = {source, shape_.b_row_step, width, in_place};
      task.rest = {packed_b, width, slab.depth() * width, columns - in_place};
      if (in_place < columns) {
        tiles_.pack(source + in_place * shape_.b_column_step, shape_.b_row_step,
                    shape_.b_column_step, slab.depth(), task.rest.count, packed_b,
                    task.rest.panel_step);
      }
    }
    const bool is_last = finishes && s + 1 == end_slab;
    for (int64_t row = first_row, rows = 0; row < end_row; row += rows) {
      rows = std::min(plan_.group_rows, end_row - row);
      if (is_last && tail_) rows = std::min(rows, epilogue_.even_rows(batch * rows_ + row));
      task.strip.upcoming_count = 0;
      if (is_last || (home_ && slab_count == 1))
        set_upcoming(task, operands, batch * rows_ + row, column);
      if (is_last && tail_)
        task.strip.tail = tail_->template bind<T>(epilogue_, operands, batch * rows_ + row, column);
      T* group =
          is_last && !home_ && slab_count == 1 ? sums : sums + (row - first_row) * task.sums_step;
      multiply_group(task, slab, row, rows, group);
      if (is_last && task.strip.tail.result == nullptr)
        finish(operands, batch, row, rows, column, columns, group, task.sums_step);
    }
  }
}

template <class T>
void Gemm<T>::multiply_group(Task& task, const GemmPlan::Slab& slab, int64_t row, int64_t rows,
                             T* sums) const {
  const FlushSubnormals flush;
  const T* a = task.a + slab.start * shape_.a_step;
  const int64_t* segments = shape_.segments.data() + slab.first_segment;
  RowCursor cursor(shape_.a_rows, row);

  if (plan_.uses_dot_products) {
    // A few rows of B at a time, which stay in L1 for all rows of A.
    const int64_t together = rows == 1 ? task.main.count : 4;
    for (int64_t j = 0; j < task.main.count; j += together) {
      for (int64_t i = 0; i < rows; ++i) {
        tiles_.dot(a + segments[0] + offset_of(shape_.a_rows, shape_.a_rows.rank(), row + i),
                   task.main.b + j * shape_.b_column_step, shape_.b_column_step, slab.length,
                   std::min(together, task.main.count - j), sums + i * task.sums_step + j,
                   task.accumulate);
      }
    }
    return;
  }

  Strip<T>& strip = task.strip;
  strip.c_row_step = task.sums_step;
  strip.accumulate = task.accumulate;
  strip.prefetches_c = home_ || plan_.slabs.size() > 1;
  // An upcoming array is as wide as C, so the next strip of A may take two.
  for (int64_t done = 0; plan_.fetches_a && done < std::min(slab.length, 2 * plan_.task_columns) &&
                         strip.upcoming_count < strip.upcoming.size();
       done += plan_.task_columns) {
    strip.upcoming[strip.upcoming_count++] = {
        a + segments[0] + (row + kStripRows) * cursor.step() + done, cursor.step(), false};
  }
  const auto multiply_columns = [&](int64_t height, const typename Task::Columns& part) {
    strip.b = part.b;
    strip.b_row_step = part.row_step;
    strip.b_panel_step = part.panel_step;
    strip.columns = part.count;
    if (plan_.fetches_b)
      strip.share_fetch(task.next_slab, task.strips_done++, ceil_div(plan_.task_rows, kStripRows));
    tiles_.multiply[height - 1](strip);
  };
  const auto multiply = [&](int64_t height) {
    strip.c = sums;
    if (task.main.count > 0) multiply_columns(height, task.main);
    if (task.rest.count > 0) {
      strip.c += task.main.count;
      strip.tail.move_by(0, task.main.count);
      multiply_columns(height, task.rest);
      strip.tail.move_by(0, -task.main.count);
    }
    strip.tail.move_by(height, 0);
    sums += height * task.sums_step;
    for (auto& array : std::span(strip.upcoming).first(strip.upcoming_count))
      array.data += height * array.row_step;
    rows -= height;
  };
  const auto read_a = [&](int64_t step, const int64_t* offsets, int64_t count, int64_t length) {
    strip.a_step = step;
    strip.segments = offsets;
    strip.segment_count = count;
    strip.segment_length = length;
  };

  while (rows > 0) {
    const int64_t strips = plan_.packs_a ? std::min(rows, cursor.run()) / kStripRows : 0;
    if (strips == 0) {
      const int64_t height = strip_height(rows);
      if (cursor.run() >= height) {
        const T* first = a + cursor.take(height);
        for (int64_t i = 0; i < kStripRows; ++i)
          strip.a[i] = first + std::min(i, height - 1) * cursor.step();
      } else {
        for (int64_t i = 0; i < height; ++i) strip.a[i] = a + cursor.take();
      }
      read_a(shape_.a_step, segments, slab.segment_count, slab.length);
      multiply(height);
      continue;
    }
    const T* source = a + cursor.take(strips * kStripRows);
    const int64_t strip_step = (slab.depth() + kStripGap) * kStripRows;
    for (int64_t segment = 0; segment < slab.segment_count; ++segment) {
      tiles_.pack_strips(source + segments[segment], shape_.a_step, slab.length, strips,
                         task.packed_a + segment * slab.length * kStripRows, strip_step);
    }
    read_a(kStripRows, &kOneSegment, 1, slab.depth());
    for (int64_t packed = 0; packed < strips; ++packed) {
      for (int64_t i = 0; i < kStripRows; ++i) strip.a[i] = task.packed_a + packed * strip_step + i;
      multiply(kStripRows);
    }
  }
}

template <class T>
void Gemm<T>::finish(Operands operands, int64_t batch, int64_t row, int64_t rows, int64_t column,
                     int64_t columns, const T* sums, int64_t step) const {
  if (shape_.is_transposed) {
    epilogue_.run(operands, batch * shape_.columns + column, columns, row, rows,
                  block_of(sums, 1, step));
    return;
  }
  if (home_) std::shift_left(operands.begin() + static_cast<ptrdiff_t>(*home_), operands.end(), 1);
  (after_home_ ? *after_home_ : epilogue_)
      .run(operands, batch * rows_ + row, rows, column, columns, block_of(sums, step));
}

template <class T>
void Gemm<T>::add_splits(const Operands& operands, T* partial) const {
  partial_rows_.run([&](int64_t begin, int64_t end, int /*thread*/) {
    while (begin < end) {
      const int64_t row = begin % rows_;
      const int64_t rows = std::min({end - begin, rows_ - row, plan_.group_rows});
      T* total = partial + begin * partial_step_;
      for (int64_t split = 1; split < plan_.splits; ++split) {
        const T* part = total + split * batches_ * rows_ * partial_step_;
        for (int64_t i = 0; i < rows; ++i) {
          for (int64_t j = 0; j < shape_.columns; ++j)
            total[i * partial_step_ + j] += part[i * partial_step_ + j];
        }
      }
      finish(operands, begin / rows_, row, rows, 0, shape_.columns, total, partial_step_);
      begin += rows;
    }
  });
}

template class Gemm<float>;
template class Gemm<double>;

}  // namespace tensel::cpu
