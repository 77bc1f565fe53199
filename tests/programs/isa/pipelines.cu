// nvcc: -arch=sm_80 -std=c++17
// The C++ libraries over mbarrier and cp.async: cuda::barrier, cuda::pipeline and cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>

#include <cuda/barrier>
#include <cuda/pipeline>

#include "probe.cuh"
namespace cg = cooperative_groups;
using Barrier = cuda::barrier<cuda::thread_scope_block>;
#pragma nv_diag_suppress static_var_with_dynamic_init

KERNEL(Form("barrier/phases", I64)) {
  __shared__ Barrier barrier;
  __shared__ u64 cells[128];
  if (TID == 0) init(&barrier, 128);
  __syncthreads();
  u64 x = ARG(0);
  for (u32 round = 1; round < 6; round++) {
    cells[TID] = x;
    barrier.arrive_and_wait();
    x = x * 3 + cells[(TID + 37 * round) % 128];
    barrier.wait(barrier.arrive());
  }
  PUT(x);
}
KERNEL(Form("barrier/copy", I64, RND, RND)) {
  __shared__ Barrier barrier;
  __shared__ __align__(16) u64 cells[512];
  if (TID == 0) init(&barrier, 128);
  __syncthreads();
  cuda::memcpy_async(cg::this_thread_block(), cells, in, cuda::aligned_size_t<16>(sizeof cells), barrier);
  barrier.arrive_and_wait();
  PUT(cells[4 * (127 - TID) + 1]);
}
KERNEL(Form("pipeline/two-stages", I64, RND, RND)) {
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  __shared__ u64 cells[2][128];
  auto block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  u64 sum = 0;
  for (int step = 0, fetched = 0; step < 4; step++) {
    for (; fetched < 4 && fetched < step + 2; fetched++) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, cells[fetched % 2], in + 128 * fetched, sizeof cells[0], pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    sum = sum * 5 + cells[step % 2][127 - TID];
    pipeline.consumer_release();
  }
  PUT(sum);
}
KERNEL(Form("groups/copy-and-reduce", I64)) {
  __shared__ u64 cells[512];
  auto block = cg::this_thread_block();
  cg::memcpy_async(block, cells, in, sizeof cells);
  cg::wait(block);
  u64 x = cg::reduce(cg::tiled_partition<8>(block), cells[4 * (TID ^ 64)], cg::plus<u64>());
  PUT(x + cg::reduce(cg::labeled_partition(cg::tiled_partition<32>(block), TID % 3), (u32)x, cg::greater<u32>()));
}
