//! The helper against the real header and the real loader.

use std::mem::offset_of;
use std::process::Command;

use object::read::elf::{ElfFile64, SectionHeader};
use object::{Endianness, elf};

use super::helper::verbs::*;
use super::process::IMAGE;
use super::*;

macro_rules! offsets {
    ($($ours:ident = $theirs:literal { $($field:ident $(: $path:literal)?),* })*) => {
        [$($((
            format!("offsetof(struct {}, {})", $theirs, [$($path,)? stringify!($field)][0]),
            offset_of!($ours, $field),
        ),)*)*]
    };
}

#[test]
#[ignore = "needs libibverbs' header: run tests/run"]
fn every_layout_and_number_is_that_of_the_header() {
    let offsets = offsets! {
        Context = "ibv_context" { poll_cq: "ops.poll_cq", post_send: "ops.post_send", post_recv: "ops.post_recv" }
        Queue = "ibv_qp" { qp_num }
        Region = "ibv_mr" { lkey }
        PortAttributes = "ibv_port_attr" { active_mtu, lid, flags }
        Completion = "ibv_wc" { wr_id, status, byte_len, imm_data }
        Route = "ibv_ah_attr" {
            dgid: "grh.dgid", sgid_index: "grh.sgid_index", hop_limit: "grh.hop_limit",
            traffic_class: "grh.traffic_class", dlid, sl, is_global, port_num
        }
        QueueShape = "ibv_qp_init_attr" { send_cq, recv_cq, cap, qp_type, sq_sig_all }
        QueueAttributes = "ibv_qp_attr" {
            qp_state, path_mtu, qkey, dest_qp_num, ah_attr, pkey_index, max_rd_atomic, max_dest_rd_atomic,
            min_rnr_timer, port_num, timeout, retry_cnt, rnr_retry, rate_limit
        }
        Piece = "ibv_sge" { addr, length, lkey }
        SendRequest = "ibv_send_wr" {
            wr_id, sg_list, num_sge, opcode, send_flags, imm_data, ah: "wr.ud.ah", remote_qpn: "wr.ud.remote_qpn",
            remote_qkey: "wr.ud.remote_qkey"
        }
        ReceiveRequest = "ibv_recv_wr" { sg_list, num_sge }
    };
    let sizes = [
        ("ibv_wc", size_of::<Completion>()),
        ("ibv_ah_attr", size_of::<Route>()),
        ("ibv_qp_attr", size_of::<QueueAttributes>()),
        ("ibv_qp_init_attr", size_of::<QueueShape>()),
        ("ibv_send_wr", size_of::<SendRequest>()),
        ("ibv_grh", HEADER_BYTES as usize),
    ];
    let names = "QPT_RC QPT_UD QPS_INIT QPS_RTR QPS_RTS WR_SEND_WITH_IMM SEND_SIGNALED SEND_INLINE ACCESS_LOCAL_WRITE \
        QP_STATE QP_ACCESS_FLAGS QP_PKEY_INDEX QP_PORT QP_QKEY QP_AV QP_PATH_MTU QP_TIMEOUT QP_RETRY_CNT QP_RNR_RETRY \
        QP_RQ_PSN QP_MAX_QP_RD_ATOMIC QP_MIN_RNR_TIMER QP_SQ_PSN QP_MAX_DEST_RD_ATOMIC QP_DEST_QPN";
    let plain =
        [RELIABLE, DATAGRAM, STATE_INIT, STATE_RECEIVING, STATE_SENDING, SEND_WITH_IMMEDIATE, SIGNALLED, INLINE];
    let masks = {
        use mask::*;
        [
            [LOCAL_WRITE, STATE, ACCESS, PARTITION, PORT, KEY, ROUTE, MTU, TIMEOUT, RETRIES, NOT_READY_RETRIES]
                .as_slice(),
            &[RECEIVE_SEQUENCE, READS, NOT_READY_TIMER, SEND_SEQUENCE, PEER_READS, PEER_QUEUE],
        ]
        .concat()
    };
    let values = plain.into_iter().map(|it| it as usize).chain(masks.into_iter().map(|it| it as usize));
    let claims = (offsets.into_iter().chain(sizes.map(|(name, size)| (format!("sizeof(struct {name})"), size))))
        .chain([("IBV_QPF_GRH_REQUIRED".to_owned(), NEEDS_HEADER.into())])
        .chain(names.split(' ').map(|name| format!("IBV_{name}")).zip(values));
    let source =
        String::from_iter(claims.map(|(what, value)| format!("_Static_assert({what} == {value}, \"{what}\");\n")));
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&file, format!("#include <stddef.h>\n#include <infiniband/verbs.h>\n{source}")).unwrap();
    let output = Command::new("cc").arg("-fsyntax-only").arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn the_helper_asks_for_no_version_of_glibc() {
    // The parser needs aligned bytes, which a copy on the heap has.
    let image = IMAGE.to_vec();
    let file = ElfFile64::<Endianness>::parse(&image[..]).unwrap();
    assert!(file.elf_section_table().iter().all(|it| it.sh_type(file.endian()) != elf::SHT_GNU_VERNEED));
}

#[test]
fn a_library_that_is_absent_is_named_by_the_loader() {
    let library = "libabsent.so.1".to_owned();
    let open = OpenRails {
        library,
        library_path: SearchPath::default(),
        rails: vec![],
        key: 1,
        peers: 1,
        lock: None,
        pace: 5.0,
    };
    let error = open.answer().unwrap().0.library_error.unwrap();
    assert!(error.starts_with("libabsent.so.1: cannot open"), "{error}");
}

#[test]
fn a_virtual_port_gets_a_routing_header_even_within_its_subnet() {
    let has_header = |(port_flags, is_global)| {
        let order = Order { is_global, ..Order::default() };
        helper::endpoint::route(orders::Path::default(), port_flags, &order).is_global
    };
    assert_eq!([(0, 0), (NEEDS_HEADER, 0), (0, 1)].map(has_header), [0, 1, 1]);
}
