//! The architectures that need more care than their layers' names show, by `model_type`.
//!
//! `make check-command` holds these lists to every architecture that transformers can build.

/// transformers splits, joins, shares or replaces their linear layers as it loads, which parts codes from scales.
pub const REARRANGED: &str = "
    axk2 cohere_asr cohere_asr_v2 conditional_detr cosmos3_edge cosmos3_omni d_fine deepseek_v4 dory dots3_note ergo
    gradium_phonon_tts gte hrm_text hy_v4 hy_v4_vl hy_v4_vl_text ibert inkling2 inkling2_loop jina_embeddings_v3
    kimi_k25 lara_mini lw_detr minimax_m3_vl mistral_large4 mistral_large4_text molmo2 molmo3 nemo_speechlm
    nemotron_h_omni nomic_bert phimoe qianfan_ocr radio rf_detr sapiens2 segformer step3p7 timesfm2_5 tipsv2
    tipsv2_text_model tipsv2_vision_model unlimited_ocr zamba zamba2";

/// transformers renames their linear layers as it loads, so a config cannot pick out some of them.
pub const RENAMED: &str = "
    audio-spectrogram-transformer bailing_hybrid beit deformable_detr deit depth_pro detr dinov2 dinov2_with_registers
    grounding-dino hy_v3 ijepa kimi_linear laguna lfm3 lfm3_vl liquid_codec mask2former maskformer minicpm5_moe
    mm-grounding-dino oneformer ovis2_5 paddleocr_vl pi0 pi05 pixio pp_doclayout_v3 pp_doclayout_v4
    qwen2_5_omni_thinker rt_detr rt_detr_v2 swin t5gemma2 vision-encoder-decoder vision-text-dual-encoder vit vit_mae
    vit_msn vivit";

/// transformers looks for a layer's `weight` while it loads them, and a packed layer has none.
pub const NEED_PLAIN_WEIGHTS: &str = "
    altclip blt bridgetower chinese_clip chinese_clip_vision_model clap clipseg clvp cohere2_vision cvt deepseek_vl
    deepseek_vl_hybrid deimv2 depth_pro dinov2 dinov2_with_registers dinov3_vit falcon falcon_mamba gemma3 gpt_bigcode
    grounding-dino groupvit hiera ijepa kosmos-2 lfm2_vl llava_onevision longt5 mamba mamba2 mask2former mgp-str mlcd
    mlcd_vision_model mm-grounding-dino modernbert modernbert-decoder modernvbert mt5 nanochat neomme oneformer owlv2
    owlvit paligemma pe_audio phi4_multimodal pi0 pi05 pix2struct pp_doclayout_v3 pp_doclayout_v4 pvt pvt_v2
    recurrent_gemma rt_detr rt_detr_v2 rwkv seggpt shieldgemma2 siglip siglip2 siglip2_vision_model
    siglip_vision_model swiftformer swin2sr switch_transformers t5 t5gemma2 timesformer udop ultravbert umt5
    videoprism videoprism_vision_model vitdet vjepa2 xclip xlstm";

/// They have GPT-2's names for ordinary linear layers, where GPT-2 has transposed weights.
pub const UNTRANSPOSED_GPT: &str = "gpt_bigcode gpt_neo starcoder2";

/// The first of the model's architectures that is in the list.
pub fn find_in<'a>(list: &str, architectures: &[&'a str]) -> Option<&'a str> {
    architectures.iter().copied().find(|&architecture| list.split_whitespace().any(|listed| listed == architecture))
}
