#include "compiler/passes/group.h"

#include <algorithm>

namespace tensel {
namespace {

ValueId first_load(const Group& group) { return group.has_product() ? 1 : 0; }

const Access* find_buffer(const std::vector<Access>& accesses, BufferId buffer) {
  const auto found = std::ranges::find(accesses, buffer, &Access::buffer);
  return found == accesses.end() ? nullptr : &*found;
}

/// `group` in the space of `target`, such that `own` visits memory in the order that `target` does.
/// Empty if strides cannot express that.
std::optional<Group> in_space_of(const Layout& target, const Group& group, const Layout& own) {
  if (group.anchor || own.numel() != target.numel()) return std::nullopt;
  const Dims own_order = memory_order(own);
  const Dims target_order = memory_order(target);
  const Shape sorted = permuted(target, target_order).shape;
  Group result = group;
  for (std::vector<Access>* accesses : {&result.loads, &result.stores}) {
    for (Access& access : *accesses) {
      const std::optional<Layout> layout = reshaped(permuted(access.layout, own_order), sorted);
      if (!layout) return std::nullopt;
      access.layout = permuted(*layout, inverse_permutation(target_order));
    }
  }
  result.space = target.shape;
  return result;
}

/// Fusing interleaves the groups element by element, so where one writes what the other touches,
/// both must be at the same element. A product and a reduction touch theirs in an order of their
/// own.
bool can_interleave(const Group& writer, const Group& other) {
  for (const Access& store : writer.stores) {
    const auto overlaps = [&](const Access& access) { return store.may_overlap(access); };
    const auto is_out_of_step = [&](const Access& access) {
      return overlaps(access) && !store.same_elements(access);
    };
    if (std::ranges::any_of(other.product_inputs, overlaps) ||
        std::ranges::any_of(other.loads, is_out_of_step) ||
        std::ranges::any_of(other.stores, is_out_of_step)) {
      return false;
    }
  }
  return true;
}

std::optional<size_t> find_elements(const std::vector<Access>& accesses, const Access& wanted) {
  const auto found = std::ranges::find_if(
      accesses, [&](const Access& access) { return access.same_elements(wanted); });
  return found == accesses.end() ? std::nullopt : std::optional<size_t>(found - accesses.begin());
}

/// Appends the code of `part`, whose inputs are `values`, and extends `values` with its results.
void append_code(Group& joined, const Group& part, std::vector<ValueId>& values) {
  for (Instruction instruction : part.program.code) {
    for (ValueId& arg : instruction.operands()) arg = values[arg];
    values.push_back(joined.program.append(instruction));
  }
  for (size_t i = 0; i < part.stores.size(); ++i) {
    const size_t place =
        find_elements(joined.stores, part.stores[i]).value_or(joined.stores.size());
    if (place == joined.stores.size()) {
      joined.stores.push_back(part.stores[i]);
      joined.stored_values.emplace_back();
    }
    joined.stored_values[place] = values[part.stored_values[i]];
  }
}

Group concatenate(const Group& first, const Group& second, std::vector<BufferId>& forwarded) {
  const Group& anchored = first.anchor ? first : second;
  Group joined{anchored.anchor, anchored.product_inputs, anchored.reduction, 0, first.space};
  if (joined.has_product()) joined.program.inputs.push_back(anchored.program.inputs[0]);
  joined.loads.reserve(first.loads.size() + second.loads.size());
  const auto add_load = [&](const Access& load) {
    if (find_elements(joined.loads, load)) return;
    joined.loads.push_back(load);
    joined.program.inputs.push_back(load.layout.dtype);
  };
  for (const Access& load : first.loads) add_load(load);
  for (const Access& load : second.loads) {
    if (!find_elements(first.stores, load)) add_load(load);
  }

  for (const Group* part : {&first, &second}) {
    std::vector<ValueId> values(first_load(*part), 0);
    for (const Access& load : part->loads) {
      if (const std::optional<size_t> store = find_elements(joined.stores, load)) {
        values.push_back(joined.stored_values[*store]);
        forwarded.push_back(load.buffer);
      } else {
        const auto value = static_cast<ValueId>(first_load(joined) +
                                                find_elements(joined.loads, load).value_or(0));
        if (part == &second && find_elements(first.loads, load)) forwarded.push_back(load.buffer);
        values.push_back(value);
      }
    }
    append_code(joined, *part, values);
    if (part->reduction) joined.reduced = values[part->reduced];
  }
  return joined;
}

std::optional<Group> join_in_one_space(const Group& first, const Group& second,
                                       FunctionRef<bool(BufferId, int32_t)> is_dead,
                                       std::vector<BufferId>& forwarded) {
  if (!can_interleave(first, second) || !can_interleave(second, first)) return std::nullopt;
  const auto meets_reduction = [&](const Access& access) {
    return access.buffer == second.reduction->buffer;
  };
  if (second.reduction && (std::ranges::any_of(first.loads, meets_reduction) ||
                           std::ranges::any_of(first.stores, meets_reduction)))
    return std::nullopt;

  Group joined = concatenate(first, second, forwarded);
  for (size_t i = joined.stores.size(); i-- > 0;) {
    const BufferId buffer = joined.stores[i].buffer;
    if (!is_dead(buffer, static_cast<int32_t>(std::ranges::count(forwarded, buffer)))) continue;
    joined.stores.erase(joined.stores.begin() + static_cast<ptrdiff_t>(i));
    joined.stored_values.erase(joined.stored_values.begin() + static_cast<ptrdiff_t>(i));
  }
  // Each output may need two copies: see to_node.
  const size_t outputs = joined.stores.size() + (joined.reduction ? 1 : 0);
  const bool fits = joined.program.inputs.size() + outputs <= Program::kMaxOperands &&
                    joined.program.code.size() + 2 * outputs <= Program::kMaxInstructions;
  return fits && outputs > 0 ? std::optional(std::move(joined)) : std::nullopt;
}

}  // namespace

std::optional<Group> Group::from(const Node& node) {
  Group group;
  group.space = node.outputs[0].layout.shape;
  if (takes_epilogue(node.primitive)) {
    group.anchor = node.primitive;
    group.product_inputs = node.inputs;
    group.program.inputs = {node.outputs[0].layout.dtype};
    group.stores = node.outputs;
    group.stored_values = {0};
    return group;
  }
  const auto* elementwise = std::get_if<prim::Elementwise>(&node.primitive);
  if (elementwise == nullptr && !std::holds_alternative<prim::Reduce>(node.primitive))
    return std::nullopt;

  std::array<ValueId, 3> args{};
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    args[i] = static_cast<ValueId>(
        find_elements(group.loads, node.inputs[i]).value_or(group.loads.size()));
    if (args[i] < group.loads.size()) continue;
    group.loads.push_back(node.inputs[i]);
    group.program.inputs.push_back(node.inputs[i].layout.dtype);
  }
  if (elementwise == nullptr) {
    group.anchor = node.primitive;
    group.reduction = node.outputs[0];
    group.space = node.inputs[0].layout.shape;
    return group;
  }
  const bool is_copy = elementwise->op == Op::Cast && elementwise->dtype == group.program.inputs[0];
  group.stores = node.outputs;
  group.stored_values = {
      is_copy ? ValueId{0} : group.program.append({elementwise->op, elementwise->dtype, args})};
  return group;
}

std::optional<Group> Group::join(const Group& first, const Group& second, BufferId link,
                                 FunctionRef<bool(BufferId, int32_t)> is_dead,
                                 std::vector<BufferId>& forwarded) {
  const Access* store = find_buffer(first.stores, link);
  const Access* load = find_buffer(second.loads, link);
  if (first.reduction || (first.anchor && second.anchor) || store == nullptr || load == nullptr)
    return std::nullopt;
  if (same_placement(store->layout, load->layout))
    return join_in_one_space(first, second, is_dead, forwarded);
  if (const std::optional<Group> moved = in_space_of(store->layout, second, load->layout))
    return join_in_one_space(first, *moved, is_dead, forwarded);
  if (const std::optional<Group> moved = in_space_of(load->layout, first, store->layout))
    return join_in_one_space(*moved, second, is_dead, forwarded);
  return std::nullopt;
}

Node Group::to_node() const {
  Program result = program;
  const auto copy_of = [&](ValueId value) {
    return result.append({Op::Cast, result.dtype_of(value), {value}});
  };
  std::vector<ValueId> values = stored_values;
  if (reduction) values.push_back(reduced);
  // A product that is also stored as it is gets the first instruction, so that a backend can
  // compute it in that place.
  const auto stored_product = std::ranges::find(values, ValueId{0});
  if (has_product() && stored_product != values.end() &&
      !find_elements(loads, stores[stored_product - values.begin()])) {
    const auto first_value = static_cast<ValueId>(result.inputs.size());
    const auto renumber = [&](ValueId& value) { value += value >= first_value ? 1 : 0; };
    for (Instruction& instruction : result.code)
      std::ranges::for_each(instruction.operands(), renumber);
    std::ranges::for_each(values, renumber);
    result.code.insert(result.code.begin(), {Op::Cast, result.inputs[0], {0}});
    *stored_product = first_value;
  }
  for (ValueId& value : values) {
    if (value < result.inputs.size()) value = copy_of(value);
  }
  // A value goes straight to its place, unless it has another or that place is still to be read.
  for (size_t i = 0; i < values.size(); ++i) {
    const std::optional<size_t> overwritten =
        i < stores.size() ? find_elements(loads, stores[i]) : std::nullopt;
    const bool is_early =
        overwritten &&
        result.last_reader(static_cast<ValueId>(first_load(*this) + *overwritten)) > values[i];
    const bool is_taken = std::ranges::count(result.outputs, values[i]) > 0;
    result.outputs.push_back(is_early || is_taken ? copy_of(values[i]) : values[i]);
  }
  return {make_fused(anchor, std::move(result)), reads(), writes()};
}

std::vector<Access> Group::reads() const {
  std::vector<Access> accesses;
  accesses.reserve(product_inputs.size() + loads.size());
  accesses.append_range(product_inputs);
  accesses.append_range(loads);
  return accesses;
}

std::vector<Access> Group::writes() const {
  std::vector<Access> accesses = stores;
  if (reduction) accesses.push_back(*reduction);
  return accesses;
}

}  // namespace tensel
