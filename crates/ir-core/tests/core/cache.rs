use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ir_core::internal::cache::{Cache, Key};
use tempfile::tempdir;

fn files(folder: &Path) -> Vec<PathBuf> {
    let list = |folder: &Path| folder.read_dir().unwrap().map(|file| file.unwrap().path());
    list(folder).flat_map(|subfolder| list(&subfolder)).collect()
}

#[test]
fn a_damaged_entry_is_a_miss() {
    let folder = tempdir().unwrap();
    let (cache, key) = (Cache::new(folder.path(), 1 << 20), Key::of(1));
    cache.put(&key, [b"code", b""]);
    assert_eq!(cache.get(&key), Some([b"code".to_vec(), Vec::new()]));
    let file = files(folder.path()).remove(0);
    let whole = fs::read(&file).unwrap();
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 1;
        for damaged in [&flipped[..], &whole[..at]] {
            fs::write(&file, damaged).unwrap();
            assert_eq!(cache.get::<2>(&key), None);
        }
    }
}

#[test]
fn the_size_is_bounded_and_other_files_are_spared() {
    let folder = tempdir().unwrap();
    let (cache, favourite) = (Cache::new(folder.path(), 128 << 10), Key::of("favourite"));
    cache.put(&favourite, [b"kept"]);
    let notes = files(folder.path())[0].with_file_name("notes.txt");
    fs::write(&notes, "mine").unwrap();
    for number in 0..600 {
        cache.put(&Key::of(number), [&[0; 1000]]);
    }
    cache.put(&Key::of("huge"), [&[0; 200 << 10]]);
    let bytes: u64 = files(folder.path()).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!((64 << 10..=128 << 10).contains(&bytes), "{bytes}");
    assert!(notes.exists());
}

#[test]
fn readers_never_see_a_mixture_of_writers() {
    let folder = tempdir().unwrap();
    let (cache, key) = (Cache::new(folder.path(), 1 << 24), Key::of(1));
    std::thread::scope(|scope| {
        for writer in 0..4_u8 {
            let cache = &cache;
            scope.spawn(move || {
                for _ in 0..30 {
                    cache.put(&key, [&[writer; 5000]]);
                    let [found] = cache.get(&key).unwrap();
                    assert_eq!(found, [found[0]; 5000]);
                }
            });
        }
    });
    assert_eq!(files(folder.path()).len(), 1);
}

#[test]
fn a_folder_that_others_can_write_to_is_not_used() {
    let folder = tempdir().unwrap();
    let (cache, key) = (Cache::new(folder.path(), 1 << 20), Key::of(1));
    cache.put(&key, [b"code"]);
    let file = files(folder.path()).remove(0);
    fs::set_permissions(file.parent().unwrap(), fs::Permissions::from_mode(0o777)).unwrap();
    assert_eq!(cache.get::<1>(&key), None);
}
