//! The system calls that lead out of a sandbox whatever its mounts and network are.

use std::collections::BTreeMap;
use std::io;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

/// The rest of a socket's type is flags.
const TYPE_MASK: u64 = 0xf;
/// On x86-64 each call has a second number, for the x32 ABI.
const X32: i64 = 0x4000_0000;
const X32_IOCTL: i64 = X32 | 514;

/// The filter, as bubblewrap reads it.
pub fn filter() -> io::Result<Vec<u8>> {
    let bytes = |sock_filter { code, jt, jf, k }| {
        code.to_ne_bytes().into_iter().chain([jt, jf]).chain(k.to_ne_bytes())
    };
    Ok(program().map_err(io::Error::other)?.into_iter().flat_map(bytes).collect())
}

fn program() -> Result<BpfProgram, BackendError> {
    let argument =
        |index, test, value| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value);
    let second_is = |test, value| SeccompRule::new(vec![argument(1, test, value)?]);
    // A read-only mount does not stop a connection to a Unix socket on it, and a filter cannot see
    // the address. So only the families that the network namespace contains are left.
    let contained = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let other_family = contained.map(|family| argument(0, Ne, family as u64));
    let other_family = SeccompRule::new(other_family.into_iter().collect::<Result<_, _>>()?)?;
    // A pair of datagram sockets can still send to any address.
    let datagrams =
        [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| second_is(MaskedEq(TYPE_MASK), kind as u64));
    // These type into the terminal of a daemon that runs in one.
    let typing = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| second_is(Eq, request as _));
    let typing: Vec<_> = typing.into_iter().collect::<Result<_, _>>()?;

    let mut denied = BTreeMap::from([
        (libc::SYS_socket, vec![other_family]),
        (libc::SYS_socketpair, datagrams.into_iter().collect::<Result<_, _>>()?),
        (libc::SYS_ioctl, typing.clone()),
        // It makes sockets without the call above.
        (libc::SYS_io_uring_setup, Vec::new()),
        // The kernel's keyring is a credential store.
        (libc::SYS_add_key, Vec::new()),
        (libc::SYS_keyctl, Vec::new()),
        (libc::SYS_request_key, Vec::new()),
    ]);
    if cfg!(target_arch = "x86_64") {
        denied.extend(denied.clone().into_iter().map(|(call, rules)| (X32 | call, rules)));
        denied.insert(X32_IOCTL, typing);
    }
    let (refuse, machine) = (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH);
    SeccompFilter::new(denied, SeccompAction::Allow, refuse, machine.try_into()?)?.try_into()
}
