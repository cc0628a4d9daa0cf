//! Broadcasts, sums, gathers and scatters.
//!
//! Each is a linear map from what the ranks give to what they get. Its tangent is the same
//! collective, and its adjoint is the transposed one. Every rank takes part, with zeros for a
//! buffer that has no shadow.
//!
//! A maximum or a minimum is, to first order, a weighted sum of the ranks that hold it.

use ir_core::Value;

use super::binding::{Arg, Arguments, Derivatives, Mpi};
use super::{Floats, add_floats, combine};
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

/// A new array with this rank's share in each element of a maximum or a minimum, which is yet to
/// be taken. Ranks that tie share equally.
pub(super) fn shares<'m>(mpi: &Mpi<'_, 'm>, args: &Arguments<'m>, floats: Floats<'m>) -> Value<'m> {
    let (b, ty, count) = (mpi.b, floats.ty, mpi.long(args.get("count")));
    let own = b.select(b.eq(args.get("sbuf"), mpi.in_place()), args.get("rbuf"), args.get("sbuf"));
    let [shares, all] = [(); 2].map(|()| allocate(b, count, ty.size()));
    let reduce = |from, op| {
        let rest = [args.get("count"), args.datatype(), op, args.get("comm")].map(Arg::Value);
        mpi.call("Allreduce", &[&[from, all].map(Arg::Address)[..], &rest].concat());
    };
    reduce(own, args.get("op"));
    combine(b, floats, count, all, shares, |at, best, _| {
        b.convert_unsigned(b.eq(best, b.load(ty, b.element_ptr(ty, own, at))), ty)
    });
    reduce(shares, mpi.sum());
    combine(b, floats, count, all, shares, |_, holders, share| b.div(share, b.max(holders, 1.0)));
    free(b, all);
    shares
}

/// Carries derivatives from the send buffer's to the receive buffer's, or `back`. A maximum or a
/// minimum has [`shares`].
pub(super) fn carry<'m>(
    mpi: &Mpi<'_, 'm>,
    collective: Collective,
    args: &Arguments<'m>,
    floats: Floats<'m>,
    [sent, received]: [Derivatives<'m>; 2],
    shares: Option<Value<'m>>,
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
    // With `MPI_IN_PLACE`, one buffer is this rank's own part of the other.
    let or_part_of = |name, own: Derivatives<'m>, whole: Derivatives<'m>| {
        let offset = match collective {
            Gather | Allgather | Scatter => bytes(b.mul(one, mpi.long(rank))),
            _ => one.ty().zero(),
        };
        let pick = |own, whole| {
            let part = b.select(mpi.is_set(whole), b.offset_ptr(whole, offset), whole);
            b.select(b.eq(args.get(name), mpi.in_place()), part, own)
        };
        Derivatives {
            buffer: pick(own.buffer, whole.buffer),
            shadow: pick(own.shadow, whole.shadow),
            ..own
        }
    };
    let (sent, received) = match collective {
        Bcast => (sent, received),
        Scatter => (sent, or_part_of("rbuf", received, sent)),
        _ => (or_part_of("sbuf", sent, received), received),
    };
    let weigh = |derivatives| {
        if let Some(shares) = shares {
            combine(b, floats, one, shares, derivatives, |_, share, own| {
                b.select(b.eq(share, 0.0), share, b.mul(share, own))
            });
        }
    };
    let (collective, (from, gives), (to, gets)) = match back {
        true => (describe(collective).1, (received, gets), (sent, gives)),
        false => (collective, (sent, gives), (received, gets)),
    };

    let output = allocate(b, gets, floats.item_bytes());
    let input = if collective == Bcast { output } else { allocate(b, gives, floats.item_bytes()) };
    mpi.with_derivatives(from, bytes(gives), |from| {
        b.memcpy(input, from, bytes(gives), 1);
        if back {
            b.memset(from, 0, bytes(gives), 1);
        } else {
            weigh(input);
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
    mpi.with_derivatives(to, bytes(gets), |to| match back {
        true => {
            weigh(output);
            add_floats(b, floats, gets, output, to);
        }
        false => b.memcpy(to, output, bytes(gets), 1),
    });
    free(b, output);
    if collective != Bcast {
        free(b, input);
    }
}
