//! Broadcasts, sums, gathers and scatters.
//!
//! Each is a linear map from what the ranks give to what they get. Its tangent is the same
//! collective, and its adjoint is the transposed one. Every rank takes part, with zeros for a
//! buffer that has no shadow.

use ir_core::Value;

use super::binding::{Arg, Arguments, Mpi};
use super::{Floats, add_floats};
use crate::generate::library::{allocate, free};
use crate::library::mpi::Collective;
use crate::runtime::abort_if;

/// The name of a collective's routine, and its transpose.
fn describe(collective: Collective) -> (&'static str, Collective) {
    match collective {
        Collective::Bcast => ("Bcast", Collective::Reduce),
        Collective::Reduce => ("Reduce", Collective::Bcast),
        Collective::Allreduce => ("Allreduce", Collective::Allreduce),
        Collective::Gather => ("Gather", Collective::Scatter),
        Collective::Scatter => ("Scatter", Collective::Gather),
        Collective::Allgather => ("Allgather", Collective::ReduceScatter),
        Collective::ReduceScatter => ("Reduce_scatter_block", Collective::Allgather),
        Collective::Alltoall => ("Alltoall", Collective::Alltoall),
    }
}

/// Carries derivatives from the shadow of the send buffer to that of the receive buffer, or `back`.
/// Either may be null.
pub(super) fn carry<'m>(
    mpi: &Mpi<'_, 'm>,
    collective: Collective,
    args: &Arguments<'m>,
    floats: Floats<'m>,
    [sent, received]: [Value<'m>; 2],
    back: bool,
) {
    use Collective::*;
    let (b, module, comm) = (mpi.b, mpi.b.module(), Arg::Value(args.get("comm")));
    let is_between_groups = b.ne(mpi.ask("Comm_test_inter", &[comm]), 0);
    abort_if(b, is_between_groups, "a collective on an intercommunicator has no rule");
    let (rank, size) = (mpi.ask("Comm_rank", &[comm]), mpi.long(mpi.ask("Comm_size", &[comm])));
    let is_root = args.find("root").map_or(module.const_bool(true), |root| b.eq(rank, root));
    // These are the counts that `MPI_IN_PLACE` never makes meaningless.
    let count = match collective {
        Scatter => b.select(is_root, args.get("scount"), args.get("rcount")),
        _ => b.select(is_root, args.get("rcount"), args.get("scount")),
    };
    let (one, all) = (mpi.long(count), b.mul(mpi.long(count), size));
    let at_root = |items| b.select(is_root, items, 0);
    let (gives, gets) = match collective {
        Bcast => (at_root(one), one),
        Reduce => (one, at_root(one)),
        Allreduce => (one, one),
        Gather => (one, at_root(all)),
        Scatter => (at_root(all), one),
        Allgather => (one, all),
        ReduceScatter => (all, one),
        Alltoall => (all, all),
    };
    let bytes = |items| b.mul(items, floats.item_bytes());
    let own_part = |whole: Value<'m>| match collective {
        Gather | Allgather | Scatter => b.select(
            mpi.is_set(whole),
            b.offset_ptr(whole, bytes(b.mul(one, mpi.long(rank)))),
            whole,
        ),
        _ => whole,
    };
    let is_in_place = |name| b.eq(args.get(name), mpi.in_place());
    let (sent, received) = match collective {
        Bcast => (sent, received),
        Scatter => (sent, b.select(is_in_place("rbuf"), own_part(sent), received)),
        _ => (b.select(is_in_place("sbuf"), own_part(received), sent), received),
    };
    let (collective, (from, gives), (to, gets)) = match back {
        true => (describe(collective).1, (received, gets), (sent, gives)),
        false => (collective, (sent, gives), (received, gets)),
    };

    let output = allocate(b, gets, floats.item_bytes());
    let input = if collective == Bcast { output } else { allocate(b, gives, floats.item_bytes()) };
    b.when(mpi.is_set(from), || {
        b.memcpy(input, from, bytes(gives), 1);
        if back {
            b.memset(from, 0, bytes(gives), 1);
        }
    });
    let (buffers, items) =
        ([input, output].map(Arg::Address), [count, args.datatype()].map(Arg::Value));
    let data = match collective {
        Bcast => [&buffers[..1], &items].concat(),
        Reduce | Allreduce | ReduceScatter => {
            [&buffers[..], &items, &[Arg::Value(mpi.sum())]].concat()
        }
        _ => [&buffers[..1], &items, &buffers[1..], &items].concat(),
    };
    let rest = args.find("root").map(Arg::Value).into_iter().chain([comm]);
    mpi.call(describe(collective).0, &data.into_iter().chain(rest).collect::<Vec<_>>());
    b.when(mpi.is_set(to), || match back {
        true => add_floats(b, floats, gets, output, to),
        false => b.memcpy(to, output, bytes(gets), 1),
    });
    free(b, output);
    if collective != Bcast {
        free(b, input);
    }
}
