//! What a prompt may hold, whichever door it comes through.

use base64::prelude::{BASE64_STANDARD, Engine};
use qcr_core::event::{Input, InputKind};
use qcr_core::message::Content;
use qcr_proto::MAX_PROMPT_BYTES;

const MAX_IMAGES: usize = 8;

/// Each is one line with the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum BadPrompt {
    #[error("the prompt is empty; say what to do")]
    Empty,
    #[error("the prompt is over 8 MiB; put it in a file and name that")]
    TooLong,
    #[error("a prompt takes at most {MAX_IMAGES} images")]
    TooManyImages,
    #[error(
        "image {0} cannot be used; send a PNG, JPEG, GIF or WebP file within 3.75 MB and 8,000 pixels a side"
    )]
    Unusable(usize),
    #[error("an image is not base64: {0}")]
    Encoding(#[from] base64::DecodeError),
}

pub fn check(Input { kind, text, data, images, .. }: &Input) -> Result<(), BadPrompt> {
    if text.len() + data.len() > MAX_PROMPT_BYTES {
        return Err(BadPrompt::TooLong);
    }
    let is_blank = text.trim().is_empty() && data.trim().is_empty() && images.is_empty();
    if is_blank && *kind != InputKind::Compact { Err(BadPrompt::Empty) } else { Ok(()) }
}

pub fn images(files: &[Vec<u8>]) -> Result<Vec<Content>, BadPrompt> {
    if files.len() > MAX_IMAGES {
        return Err(BadPrompt::TooManyImages);
    }
    let check = |(file, number): (&Vec<u8>, usize)| {
        // The check's own advice is for the model.
        qcr_core::image::checked(file, file.len() as u64, &format!("image {number}"))
            .map_err(|_| BadPrompt::Unusable(number))
    };
    files.iter().zip(1..).map(check).collect()
}

/// The same from base64, which some encoders break into lines.
pub fn encoded_images(files: &[&str]) -> Result<Vec<Content>, BadPrompt> {
    let decode = |file: &&str| BASE64_STANDARD.decode(String::from_iter(file.split_whitespace()));
    images(&files.iter().map(decode).collect::<Result<Vec<_>, _>>()?)
}
