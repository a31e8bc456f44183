//! Images on their way to a model.

use base64::prelude::{BASE64_STANDARD, Engine};
use imagesize::ImageType;

use crate::message::{Content, Image};
use crate::tool::ToolError;

/// As base64 this is 5 MB, the lowest limit among the providers.
const MAX_IMAGE_BYTES: u64 = 3_750_000;
const MAX_IMAGE_SIDE: usize = 8_000;

/// An image that a provider rejects would fail every later request too, so it is checked here.
pub fn checked(bytes: &[u8], size: u64, name: &str) -> Result<Content, ToolError> {
    let refuse = |problem: String| Err(ToolError::Failed(format!("{name} is {problem}.")));
    let media_type = match imagesize::image_type(bytes) {
        Ok(ImageType::Png) => "image/png",
        Ok(ImageType::Jpeg) => "image/jpeg",
        Ok(ImageType::Gif) => "image/gif",
        Ok(ImageType::Webp) => "image/webp",
        _ => return refuse(format!("a binary file of {size} bytes. Inspect it with Shell")),
    };
    let shrink = "Make a smaller copy with Shell";
    if size > MAX_IMAGE_BYTES {
        return refuse(format!(
            "an image of {size} bytes; the limit is {MAX_IMAGE_BYTES}. {shrink}"
        ));
    }
    let (width, height) = match imagesize::blob_size(bytes) {
        Ok(size) if size.width.min(size.height) > 0 => (size.width, size.height),
        _ => return refuse("a damaged image".into()),
    };
    if width.max(height) > MAX_IMAGE_SIDE {
        return refuse(format!("{width}x{height}; the limit is {MAX_IMAGE_SIDE} a side. {shrink}"));
    }
    let image = Image { media_type: media_type.into(), base64: BASE64_STANDARD.encode(bytes) };
    Ok(Content { text: format!("[{name}: {media_type}, {width}x{height}]"), images: vec![image] })
}
