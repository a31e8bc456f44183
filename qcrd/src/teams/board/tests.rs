use super::*;

const NAMES: [&str; 4] = ["ann", "bo", "cy", "di"];

fn actor(name: &str) -> Actor {
    Actor { name: name.into(), max_messages: 3 }
}

fn team() -> Board {
    let mut board = Board::new(LEAD.into(), Mode::Auto);
    for name in NAMES {
        board.join(Member::new(name.into(), name.into(), Mode::Auto), "work".into()).unwrap();
    }
    board.outbox.clear();
    board
}

fn task(id: usize, depends_on: impl IntoIterator<Item = usize>) -> NewTask {
    let number = |id| TaskId::Number(id as u64);
    let depends_on = Some(depends_on.into_iter().map(number).collect());
    NewTask { title: "work".into(), id: Some(number(id)), depends_on, ..NewTask::default() }
}

/// Empties the outbox, and returns those whom it wakes.
fn woken(board: &mut Board) -> Vec<String> {
    let wakes = |parcel: Parcel| match parcel.contents {
        Contents::Mail(mail) if mail.urgency == Urgency::Wake => Some(mail.to),
        _ => None,
    };
    board.outbox.drain(..).filter_map(wakes).collect()
}

#[test]
fn teammates_that_act_only_when_woken_finish_any_list_in_order() {
    for seed in 0..200 {
        let (mut random, mut board) = (fastrand::Rng::with_seed(seed), team());
        let count = random.usize(1..25);
        let mut tasks: Vec<_> = (0..count)
            .map(|id| NewTask {
                assigned_to: (random.u8(..4) == 0).then(|| NAMES[random.usize(..4)].into()),
                ..task(id, (0..id).filter(|_| random.u8(..5) == 0))
            })
            .collect();
        random.shuffle(&mut tasks);
        board.create(&actor(LEAD), tasks).unwrap();
        let (mut awake, mut done, mut lead_wakes) = (Vec::new(), Vec::new(), 0);
        loop {
            awake.extend(woken(&mut board));
            lead_wakes += awake.extract_if(.., |name| name == LEAD).count();
            awake.retain(|name| board.active(name).is_ok());
            if awake.is_empty() {
                break;
            }
            let me = actor(&awake.swap_remove(random.usize(..awake.len())));
            let held = board.tasks.iter().find(|task| board.held(&me, &task.id).is_ok()).cloned();
            if random.u8(..20) == 0 && board.active_teammates().count() > 1 {
                board.leave(&me.name, Standing::Failed, "it crashed", Urgency::Record);
            } else if let Some(task) = held {
                assert!(task.depends_on.iter().all(|id| done.contains(id)), "seed {seed}");
                done.push(board.complete(&me, &task.id).unwrap().id.clone());
                awake.push(me.name);
            } else if let Some(id) = random.choice(board.ready_for(&me.name)).cloned() {
                board.claim(&me, &id).unwrap();
                awake.push(me.name);
            }
        }
        assert_eq!((done.len(), board.completed().len(), lead_wakes), (count, count, 1), "{seed}");
    }
}

#[test]
fn a_list_is_refused_whole_exactly_when_it_has_a_cycle() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let edges: Vec<Vec<_>> =
            (0..6).map(|_| (0..6).filter(|_| random.u8(..6) == 0).collect()).collect();
        let mut can_finish = [false; 6];
        for id in (0..36).map(|step| step % 6) {
            can_finish[id] = edges[id].iter().all(|other| can_finish[*other]);
        }
        let tasks = edges.into_iter().enumerate().map(|(id, edges)| task(id, edges)).collect();
        let mut board = team();
        match board.create(&actor(LEAD), tasks) {
            Ok(_) => assert_eq!(can_finish, [true; 6], "seed {seed}"),
            Err(TeamError::Cycle(_)) => assert!(can_finish.contains(&false) && board == team()),
            Err(error) => panic!("seed {seed}: {error}"),
        }
    }
}

#[test]
fn a_finished_task_wakes_whoever_found_its_dependant_blocked() {
    let mut board = team();
    board.create(&actor(LEAD), vec![task(1, []), task(2, [1])]).unwrap();
    board.claim(&actor("ann"), "#1").unwrap();
    assert!(matches!(board.claim(&actor("di"), "2"), Err(TeamError::TaskBlocked { .. })));
    board.outbox.clear();
    board.complete(&actor("ann"), "1").unwrap();
    assert_eq!(woken(&mut board), ["di"]);
}

#[test]
fn a_task_is_not_handed_back_and_forth_for_ever() {
    let mut board = team();
    board.create(&actor(LEAD), vec![task(1, [])]).unwrap();
    let rounds = (0..1_000).map_while(|_| {
        let me = actor(&woken(&mut board).pop()?);
        board.claim(&me, "1").unwrap();
        board.release(&me, "1").ok()
    });
    assert!((2..=37).contains(&rounds.count()));
}
